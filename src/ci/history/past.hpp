// What the gates hold a run to. Comparing it with the run before would pass a regression on a retry, and any
// drift. So each figure has a level: that of the last accepted run, or else of the first, until a later run
// does better. A run that is worse never moves a level, whether it passed or not.
#pragma once

#include "check/check.hpp"
#include "ci/history/history_file.hpp"

namespace matrix::ci {

struct EarlierRun {
  Results results;
  std::string name = "the earlier run";
};

struct Past {
  // Newest first. From a history, each keeps only the timings for which it is the level.
  std::vector<EarlierRun> runs;
  // The names of the other matrices in the history.
  std::vector<std::string> other_matrices;
  // By a cell's axes, GPU model and case: the first run of those up to now that all lie above the level. For
  // a size, the last two are empty.
  std::map<std::tuple<Axes, std::string, std::string>, StoredRun> beginnings;
  std::string notice;
  // What would take the run as the new level. Empty unless it is in a history.
  std::string accept_command;

  // "it began with run 12 of 2027-01-03T03:00:00Z". Empty if it begins with this run.
  std::string beginning_of(const Axes& cell, const check::Check& check) const;
};

Past past_of(const HistoryFile& history, const Results& results);

}  // namespace matrix::ci
