// Starts the runners of the coming turns together. No runner loads while another is timed.
#pragma once

#include <span>

#include "matrix/bench/bench.hpp"
#include "matrix/bench/runner_process.hpp"

namespace matrix::bench {

class Lineup {
 public:
  // Fewer runners live at once than the options say, if the memory that their surveys took is short.
  Lineup(std::vector<CellRunner*> runners, const workload::BenchOptions& options);

  // `turns` are the places of the runners that are likely to go next, from this turn on; none after the last.
  void before(std::span<const size_t> turns);
  // Spent on starting runners and on ending those that had no turn.
  double seconds() const { return seconds_; }

 private:
  void start(std::span<const size_t> turns);
  void dismiss_all();

  std::vector<CellRunner*> runners_;
  size_t most_;
  double seconds_ = 0;
};

}  // namespace matrix::bench
