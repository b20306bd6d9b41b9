#pragma once

#include <vector>

#include "core/results/results.hpp"

namespace matrix::judge {

// Joins runs of one matrix: from several GPUs, from shards, or a run without a GPU and a later bench. Cells
// are matched by their axes. Where two runs timed a cell on one GPU model, the later one stays, with a
// notice. Throws InputError if two runs built a cell differently, or timed different suites.
Results merge_results(std::vector<Results> runs);

}  // namespace matrix::judge
