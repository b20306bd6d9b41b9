// Reads a history file into trends, and says what changed at each step.
#pragma once

#include <string>
#include <vector>

#include "check/changes.hpp"
#include "ci/history/history_file.hpp"
#include "matrix/report/report.hpp"

namespace matrix::ci {

struct TrendFilter {
  // May be empty if the file holds one matrix.
  std::string matrix;
  unsigned last_runs = 180;
  // Wildcard patterns.
  std::string cell = "*";
  std::string case_name = "*";
};

// By id, each cell as the last run that measured it knew it, without its measurements.
using KnownCells = std::map<std::string, CellResult>;

// Fills in the series of `trends.runs`.
KnownCells read_series(const HistoryFile& history, Trends& trends);

Trends trends_of(const HistoryFile& history, const TrendFilter& filter);

std::string trends_json(const Trends& trends);
// For the history view in the report of these results.
report::ExtraBlocks history_blocks(const HistoryFile& history, const Results& results);

}  // namespace matrix::ci
