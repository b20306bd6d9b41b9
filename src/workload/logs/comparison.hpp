// Two logs side by side, and the suite that measures what each of their differences costs.
#pragma once

#include <string>
#include <vector>

#include "workload/logs/factors.hpp"
#include "workload/logs/import.hpp"

namespace matrix::logs {

struct Difference {
  Factor factor;
  std::string first;
  std::string second;
};

struct OperationPair {
  LoggedOperation first;
  LoggedOperation second;
  std::vector<Difference> differences;
};

struct LogComparison {
  // In the first log's order.
  std::vector<OperationPair> pairs;
  std::vector<LoggedOperation> only_first;
  std::vector<LoggedOperation> only_second;
};

// Each operation gets the closest partner that is left: the same call, else the same sizes, else the same but
// for the batch, else the same layer at another input size.
LogComparison compare_logs(const ImportedLog& first, const ImportedLog& second);

// For the pairs that differ; explain_factors() reads its results. Each weight scales a case to the first
// log's amount of work, so that a smaller batch does not pass for a faster program.
Suite factor_suite(const LogComparison& comparison);

}  // namespace matrix::logs
