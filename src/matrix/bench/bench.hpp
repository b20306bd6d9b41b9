#pragma once

#include <string>
#include <vector>

#include "core/suite/suite.hpp"
#include "core/system/backend.hpp"
#include "workload/program/gpus.hpp"
#include "workload/program/turns.hpp"

namespace matrix::bench {

// Times the suite in every cell, taking turns on the one GPU. Returns one entry for each cell, in order.
// Of a BuiltCell it reads `id`, the versions, `link`, the two folders, `shipped[0].name` and `dropped`.
std::vector<workload::CellBench> bench_suite(const std::vector<BuiltCell>& cells, const Suite& suite,
                                             const Backend& backend, const workload::GpuDevice& device,
                                             const workload::BenchOptions& options = {});

}  // namespace matrix::bench
