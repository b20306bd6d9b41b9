// The checks of GPU code: the GPUs that are served, and the kernels that are lost.
#pragma once

#include "check/check.hpp"

namespace matrix::check {

void check_code(const Subject& subject, std::span<const Subject> references, const Limits& limits,
                Checks& checks);

}  // namespace matrix::check
