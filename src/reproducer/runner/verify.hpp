#pragma once

#include <future>
#include <utility>
#include <vector>

#include "runner/protocol.hpp"
#include "runner/workload.hpp"

namespace reproducer {

// Works out the reference's values on another core, while the GPU tries algorithms.
class Verifier {
 public:
  explicit Verifier(const Workload& workload);

  // Compares the results of the last run with the reference, once. Sets the outcome's `error_share`, and if
  // the values are wrong its status and reason; notes what could not be compared.
  void verify(Outcome& outcome);

 private:
  const Workload& workload_;
  // By their places in the result. An RNN has none: its reference needs the layout of its weights.
  std::future<std::vector<std::pair<int64_t, double>>> expected_;
};

}  // namespace reproducer
