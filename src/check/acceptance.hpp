// Which known regressions an acceptance covers. Only the gates know cells and dates, so they apply `cell` and
// `until` themselves.
#pragma once

#include "check/check.hpp"

namespace matrix::check {

// Marks the check as accepted if the rules cover each of its files and GPUs between them.
void accept(Check& check, std::span<const Acceptance> rules);

// "H100" names an "NVIDIA H100 PCIe", and "A10" does not name an "NVIDIA A100".
bool names_gpu(const std::string& typed, const std::string& gpu_name);

}  // namespace matrix::check
