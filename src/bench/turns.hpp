// The one loop that times cells, whether they run a suite or a project's own benchmark. The cells take turns,
// one fresh process each in a round, so that a GPU that warms up or a neighbour that wakes slows them all
// alike.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "bench/bench.hpp"

namespace matrix::bench {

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

}  // namespace matrix::bench
