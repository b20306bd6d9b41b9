#pragma once

#include <atomic>
#include <future>
#include <map>
#include <vector>

#include "runner/protocol.hpp"
#include "runner/workload.hpp"

namespace reproducer {

// Raises the outcome's `error_share` to this element's, and past 1 makes its status `wrong-values`.
void compare(const char* tensor, int64_t index, double found, double expected, double tolerance,
             Outcome& outcome);

void verify_attention(const Workload& workload, Outcome& outcome);

// Works out the right values of all convolutions and products on other cores, ahead of the GPU. Those of RNNs
// and attention need what the GPU has computed.
class References {
 public:
  struct Expected {
    // Places in the result.
    std::vector<int64_t> indices;
    std::vector<double> values;
  };

  References(const std::vector<Task>& tasks, Patterns& patterns);
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References() { next_ = jobs_.size(); }

  // Once for each task, by the task's own problem.
  Expected take(const Problem& problem) { return expected_.at(&problem).get(); }

 private:
  std::vector<std::packaged_task<Expected()>> jobs_;
  std::map<const Problem*, std::future<Expected>> expected_;
  std::atomic<size_t> next_ = 0;
  std::vector<std::future<void>> workers_;
};

// Compares the results of the last run with the reference. Sets the outcome's `error_share`, and if the
// values are wrong its status and reason; notes what could not be compared.
void verify(const Workload& workload, References& references, Outcome& outcome);

}  // namespace reproducer
