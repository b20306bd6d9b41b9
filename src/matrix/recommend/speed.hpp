// Whom each cell's times are compared with: its own baseline, and the fastest of all the baselines.
#pragma once

#include "check/timing/check_times.hpp"
#include "matrix/judge/cell_index.hpp"

namespace matrix::recommend {

// The figures that checks of time rest on, for the page to apply the reader's limits to.
struct Pace {
  std::optional<Comparison> overall;
  std::optional<double> at_most;
  // The ratio of the slowest case that is surely slower, and the one that every case is shown not to exceed.
  std::optional<double> slowest;
  std::optional<double> case_at_most;
};

Pace pace_of(const check::RunDifference& run);

// One cell on one GPU model.
struct Speed {
  std::string gpu;
  std::string sm;
  // The baseline, or the cell itself where no baseline was timed on this GPU.
  std::string anchor;
  // Of an anchor: the geometric mean of its times, over the cases that every anchor ran. It only ranks them.
  std::optional<double> level_us;
  // Cases that another cell timed, and this one should have.
  std::vector<std::string> missing_cases;
  // By the id of an anchor.
  std::map<std::string, Pace> against;
};

// For each cell, in order, one entry for each GPU model that it ran cases on. `against` is left empty.
std::vector<std::vector<Speed>> speeds_of(const judge::CellIndex& index);

}  // namespace matrix::recommend
