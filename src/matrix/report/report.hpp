// Every form of the report is made from the results alone.
#pragma once

#include <map>
#include <string>

#include "core/results/results.hpp"
#include "matrix/recommend/recommendation.hpp"

namespace matrix::report {

// JSON texts by name, for views that show more than one run's results. A view reads one with `block(name)`.
using ExtraBlocks = std::map<std::string, std::string>;

// One file that needs no network. The limits are those that the page opens with.
std::string html_report(const Results& results, const recommend::Goal& goal, const ExtraBlocks& extras = {});

struct SummaryOptions {
  // Where the results are, for the commands to run next. Empty for none.
  std::vector<std::string> places;
  // Otherwise a tall table of cells is summed up.
  bool all = false;
};

// The decision and its reasons, what to do next, and then the cells.
std::string terminal_summary(const Results& results, const recommend::Goal& goal,
                             const SummaryOptions& options = {});

// Short enough for a pull-request comment.
std::string markdown_report(const Results& results, const recommend::Goal& goal);

// A suite for each cell, with a test for its build, its kernels and each case on each GPU. A test
// fails where the recommendation finds the cell over a limit.
std::string junit_report(const Results& results, const recommend::Goal& goal);

// A row for each cell, and a row for each case of each cell on each GPU.
std::string cells_csv(const Results& results, const recommend::Goal& goal);
std::string cases_csv(const Results& results, const recommend::Goal& goal);

}  // namespace matrix::report
