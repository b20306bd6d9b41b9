// Finds the cuts that meet a size budget and cost the fewest users.
#pragma once

#include "core/results/gates.hpp"
#include "core/text/version.hpp"
#include "package/prune/prune.hpp"

namespace matrix::prune {

// Those of the report's GPUs that need a newer driver than before, and than this one.
std::vector<package::ServedGpu> beyond_driver(const PruneReport& report,
                                              const std::optional<Version>& driver);

// Adds cuts to the options until the output fits, and leaves that attempt staged. It drops no GPU, and raises
// no GPU's need above `driver`. If nothing fits, the report has `choices`, and must not be committed.
PruneReport fit_budget(Pruning& pruning, const std::string& typed_input, Options options,
                       const Budget& budget, const std::optional<Version>& driver);

}  // namespace matrix::prune
