// Finds where a series of runs moved from one level to another.
#pragma once

#include <cstddef>
#include <vector>

#include "check/timing/statistics.hpp"

namespace matrix::ci {

// A new level of timings counts once this many runs have held it.
inline constexpr size_t runs_to_confirm = 3;

// Two levels differ by at least this factor, and by this many standard errors.
inline constexpr double least_step = 1.02;
inline constexpr double standard_errors = 6;

struct Step {
  // The place in the series of the first run at the new level.
  size_t first = 0;
  double before = 0;
  double after = 0;
};

// `noise` is the least relative error that one run's time can have, as its processes showed it. A step is
// more than `floor` microseconds.
std::vector<Step> steps_in_times(const std::vector<double>& microseconds, double noise = 0,
                                 double floor = check::placement_microseconds);

// For figures without noise: each change from one run to the next by more than that share.
std::vector<Step> steps_in_counts(const std::vector<double>& counts, double least_share);

}  // namespace matrix::ci
