// What `compare-logs` prints.
#pragma once

#include "workload/logs/comparison.hpp"
#include "workload/logs/explanation.hpp"

namespace matrix::logs {

std::string comparison_text(const LogComparison& comparison);

// A table, and the statement last.
std::string explanation_text(const Explanation& explanation);

}  // namespace matrix::logs
