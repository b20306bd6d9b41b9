// Shares parts out among the fewest wheels that each fit a budget.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace matrix::package {

// Indices of parts, ascending.
using Group = std::vector<size_t>;

// Each part fits alone, in `sizes`. `shared_bytes` is what every wheel holds. `size_of` builds a group's
// wheel, so it is asked only of those that are likely to fit. Neighbours stay together where that costs no
// wheel.
std::vector<Group> fewest_groups(const std::vector<uint64_t>& sizes, uint64_t shared_bytes, uint64_t budget,
                                 const std::function<uint64_t(const Group&)>& size_of);

}  // namespace matrix::package
