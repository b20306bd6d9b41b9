// What a run does once its results are safe on disk.
#pragma once

#include "ci/gates/gates.hpp"
#include "ci/history/history_file.hpp"

namespace matrix::ci {

struct CheckOptions {
  bool check = false;
  GateOptions gates;
  std::optional<std::filesystem::path> history;
};

// Before the work, so that a night's run does not end at a history that cannot be used.
void validate(const CheckOptions& options);

// Sets what those results are compared with.
void take_earlier_runs(GateOptions& options, const HistoryFile& history, const Results& results);

// Adds the run to the history and the history to the folder's report, then applies the gates and writes their
// files. Empty without `check`.
std::optional<GateReport> record_and_check(const Results& results, const std::filesystem::path& folder,
                                           const CheckOptions& options);

}  // namespace matrix::ci
