// Runs a project's own benchmark.
#pragma once

#include <optional>
#include <vector>

#include "matrix/bench/bench.hpp"

namespace matrix::bench {

// As bench_suite() does for a suite: fresh processes, the cells taking turns, and one entry for each cell.
// Each cell must have a benchmark. Give no device where it says `gpu: false`; the results then name the CPU.
std::vector<workload::CellBench> bench_project(const std::vector<BuiltCell>& cells, const Backend& backend,
                                               const std::optional<workload::GpuDevice>& device,
                                               const workload::BenchOptions& options = {});

}  // namespace matrix::bench
