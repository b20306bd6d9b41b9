// What a run does once its results are safe on disk.
#pragma once

#include "ci/gates/gates.hpp"
#include "ci/history/history_file.hpp"
#include "matrix/recommend/recommendation.hpp"

namespace matrix::ci {

struct CheckOptions {
  bool check = false;
  GateOptions gates;
  std::optional<std::filesystem::path> history;
};

// Call it before the work, so that a night's run does not end at a history that cannot be used.
void validate(const CheckOptions& options);

struct CheckedRun {
  // The report's goal, which rules out the cells that failed the gates.
  recommend::Goal goal;
  // Empty without `check`.
  std::optional<GateReport> gates;
};

// Adds the run to the history, applies the gates, and writes their files. The folder's report then shows
// both.
CheckedRun record_and_check(const Results& results, const std::filesystem::path& folder,
                            const CheckOptions& options);

}  // namespace matrix::ci
