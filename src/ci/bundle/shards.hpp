// How timing is split. A cell's ratio holds only if its baseline took turns with it on one GPU, so a baseline
// and its cells are never separated.
#pragma once

#include <string>
#include <vector>

#include "core/results/results.hpp"

namespace matrix::ci {

// Places in `Results::cells`: one baseline and its cells, or a cell that has none.
using CellGroup = std::vector<size_t>;

struct Shard {
  // From 1.
  unsigned index = 1;
  unsigned count = 1;
};

// "2/8".
Shard parse_shard(const std::string& typed);

// Of the cells that were built.
std::vector<CellGroup> baseline_groups(const Results& results);

// `count` lists with about as many cells each; the same on every machine. The last ones may be empty.
std::vector<std::vector<CellGroup>> deal_groups(std::vector<CellGroup> groups, unsigned count);

}  // namespace matrix::ci
