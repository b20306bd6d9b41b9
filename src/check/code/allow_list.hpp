// Losses that a packager has accepted. One rule a line: an optional SM, then a pattern for the kernel's
// mangled or demangled name, or for its family.
//
//   sm_35 *                      # Kepler is gone for good
//   family: rnn*
//   sm_7? *turing_h1688gemm*
#pragma once

#include <string>
#include <vector>

#include "core/results/gates.hpp"

namespace matrix::check {

// `typed` is as read_text() gives it. Each rule's reason is its file, line and text. Errors name the file and
// the line.
std::vector<Acceptance> parse_allow_list(const std::string& typed, const std::string& file_name);

}  // namespace matrix::check
