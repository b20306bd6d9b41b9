// The one loop that times cells, whether they run a suite or a project's own benchmark. The cells take turns,
// one fresh process each in a round, so that a GPU that warms up or a neighbour that wakes slows them all
// alike.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>

#include "core/results/built_cell.hpp"
#include "core/results/results.hpp"
#include "core/suite/suite.hpp"
#include "core/system/error.hpp"
#include "core/system/parallel.hpp"

namespace matrix::workload {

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
  // If set, each cell's runner has its libraries log their calls into a folder below this one.
  std::filesystem::path logs;
};

struct CellBench {
  GpuRun run;
  // Why the cell itself must fail, such as a foreign cuDNN in the process; empty if it need not.
  std::string failure;
  // These are of a user's own program or benchmark.
  std::optional<std::vector<LoadedVersion>> loaded;
  std::vector<Problem> findings;
  std::string output;
  // The program's calls, each with the algorithm that it ran.
  Suite calls;
};

// An interrupt that came once every cell had been timed at least once, with what the finished processes
// measured.
struct TimingInterrupted : Interrupted {
  std::vector<CellBench> cells;
};

// Starts one cell's processes, and keeps what they measure. A part is the least that a process can be asked
// to time: one case of a suite, or all of a project's benchmark.
class CellTimer {
 public:
  virtual ~CellTimer() = default;

  // In one fresh process.
  virtual void time(const std::vector<size_t>& parts) = 0;
  // The part's cases so far; none once the cell has stopped.
  virtual std::span<const CaseResult> cases_of(size_t part) const = 0;
  // What the part took in the latest process.
  virtual double seconds_to_time(size_t part) const = 0;
  virtual void measure_startup(const std::string& module_loading) = 0;
  virtual const BuiltCell& cell() const = 0;
  virtual CellBench finish() = 0;
};

// Is told the places of the timers that are likely to go next, before each turn; and none after the last.
using Foresight = std::function<void(std::span<const size_t>)>;

// Returns one entry for each timer, in order.
std::vector<CellBench> take_turns(const std::vector<std::unique_ptr<CellTimer>>& timers, size_t parts,
                                  int startup_rounds, const BenchOptions& options,
                                  const Foresight& tell = {});

}  // namespace matrix::workload
