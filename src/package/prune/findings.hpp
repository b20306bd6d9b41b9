#pragma once

#include "package/prune/options.hpp"

namespace matrix::prune {

// What a user must know of these files before shipping them.
std::vector<Problem> findings_of(const PruneReport& report, const Options& options);

}  // namespace matrix::prune
