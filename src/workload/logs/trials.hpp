// Tells autotuning trials from executions. A framework times its candidates through the same calls that it
// later runs for real, so only the pattern shows them. Take one thread's unbroken run of one problem, with a
// letter for each way to compute it:
//
//   A A B B C C  B B B     each candidate is tried, and then the winner is used
//   A A B B C C  C C C     the same, where the last candidate won: it had as many trials as the others
//
// Such a run is a search if it has three algorithms. Two are enough after a cudnnFind… call, or where one
// variant pack served both, as in cudnn-frontend's search. Anything else is counted as executed. Where
// cudnnFind… marks its own trials, by an alpha of 0, the marks decide.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "workload/logs/execution.hpp"
#include "workload/logs/readers/records.hpp"

namespace matrix::logs {

// Executions that are alike, and follow each other.
struct Stretch {
  Execution execution;
  RecordPlace at;
  uint64_t count = 1;
};

// For one thread.
class TrialFilter {
 public:
  // Gets each stretch, and how many of its executions were trials.
  using Sink = std::function<void(const Stretch&, uint64_t trials)>;

  explicit TrialFilter(Sink sink) : sink_(std::move(sink)) {}

  void executed(Execution execution, RecordPlace at);
  // Takes back the last execution, and must follow it directly. Returns its pass.
  Pass failed();
  void called_find();
  void asked_heuristic() { asked_heuristic_ = true; }
  void made_variant_pack();
  // Passes on what is still held.
  void flush();

 private:
  bool is_search() const;

  Sink sink_;
  std::vector<Stretch> run_;
  std::vector<int64_t> problem_;
  bool called_find_ = false;
  bool asked_heuristic_ = false;
  // Executions since the last variant pack was made; absent where the log shows no packs.
  std::optional<uint64_t> pack_uses_;
  bool pack_was_shared_ = false;
  // The run so far is on the first pack since the heuristic was asked.
  bool first_pack_ = false;
  bool after_find_ = false;
};

}  // namespace matrix::logs
