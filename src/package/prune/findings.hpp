#pragma once

#include "package/prune/options.hpp"
#include "package/stubs/verdicts.hpp"

namespace matrix::prune {

// What a user must know of these files before shipping them.
std::vector<Problem> findings_of(const PruneReport& report, const Options& options,
                                 const stubs::Verdicts& verdicts);

}  // namespace matrix::prune
