// Runs a user's own program in each cell.
#pragma once

#include "matrix/bench/bench.hpp"

namespace matrix::bench {

// On a GPU, each cell runs the program once to log its calls and replays those, and then the cells take
// turns. Without one, each runs it once, untimed. Returns one entry for each cell, in order.
std::vector<workload::CellBench> bench_programs(const std::vector<BuiltCell>& cells,
                                                const std::optional<workload::GpuDevice>& device,
                                                const workload::BenchOptions& options);

}  // namespace matrix::bench
