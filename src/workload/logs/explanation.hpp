// Says, from the timings of a factor_suite(), which difference between two logs costs the time.
//
// Each setting is changed in both directions, from the first log toward the second and back, since one
// difference can hide another; its cost is the geometric mean of the two. The algorithm's cost is what is
// left between running as logged and choosing freely, so a slow algorithm that a setting forced is charged to
// that setting.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/results/results.hpp"
#include "workload/logs/factors.hpp"

namespace matrix::logs {

// Every ratio is the time with the second log's value over the time with the first's, for equal work. It is
// absent if a case that it needs was not timed.
struct FactorCost {
  Factor factor;
  std::optional<double> ratio;
  // With all else as in the first log, and as in the second.
  std::optional<double> within_first;
  std::optional<double> within_second;
  // "none in the first log, 33,554,432 B in the second log"; empty if the operations disagree.
  std::string values;
};

struct Explanation {
  std::string cell;
  std::string gpu;
  std::optional<double> ratio;
  // The one that explains the most comes first.
  std::vector<FactorCost> factors;
  std::optional<Factor> main_cause;
  std::vector<std::string> notes;
  std::string statement;
};

// One for each cell and GPU that timed such a suite; none for any other results.
std::vector<Explanation> explain_factors(const Results& results);

}  // namespace matrix::logs
