#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "bench/gpus.hpp"
#include "model/backend.hpp"
#include "model/built_cell.hpp"
#include "model/suite.hpp"
#include "model/timing.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace matrix::bench {

struct BenchOptions {
  // Each case is timed in this many processes for each cell; verdicts need at least 3.
  int processes = 3;
  // Cases on which those processes disagree get up to this many more.
  int extra_processes = 6;
  // Whether to measure load time, first-call time and memory, under lazy and eager module loading.
  bool startup = true;
  // The most runners that start together. More than a dozen only queue for the driver.
  size_t together = std::min(usable_cores(), 12U);
  // How many of this machine's GPUs are timed at once. They share that number, and the host's memory.
  size_t gpus = 1;
};

struct CellBench {
  GpuRun run;
  // Why the cell itself must fail, such as a foreign cuDNN in the process; empty if it need not.
  std::string failure;
};

// An interrupt that came once every cell had been timed at least once, with what the finished processes
// measured.
struct TimingInterrupted : Interrupted {
  std::vector<CellBench> cells;
};

// Times the suite in every cell, taking turns on the one GPU. Returns one entry for each cell, in order.
// Of a BuiltCell it reads `id`, the versions, `link`, the two folders, `shipped[0].name` and `dropped`.
std::vector<CellBench> bench_suite(const std::vector<BuiltCell>& cells, const Suite& suite,
                                   const Backend& backend, const GpuDevice& device,
                                   const BenchOptions& options = {});

}  // namespace matrix::bench
