#pragma once

#include "check/difference.hpp"

namespace matrix::recommend {

// Sentences on a built cell's size, kernels and speed. Each counts only what was compared. `today` is the
// cell against what the team ships, or null; `axes` are those that a sentence may name.
std::vector<std::string> facts_of(const check::Difference& difference, const check::Difference* today,
                                  const std::vector<std::string>& served_only_by_others,
                                  const std::vector<std::string>& axes);

}  // namespace matrix::recommend
