#pragma once

#include <vector>

#include "core/results/samples.hpp"
#include "core/results/timing.hpp"

namespace matrix::check {

inline constexpr double interval_confidence = 0.99;
inline constexpr size_t fewest_processes = 3;
// An interval that lies within this factor of 1, and shows no change, is `same`.
inline constexpr double same_within = 1.03;

// Where the GPU happens to place a short kernel's code and data moves its time by about this much.
inline constexpr double placement_microseconds = 0.5;

// The least change that counts in a case with this description. A project's cases have none, and no such
// floor: its benchmark may print the time of anything.
inline double noise_floor_of(const std::string& description) {
  return description.empty() ? 0 : placement_microseconds;
}

using CaseList = std::vector<const CaseResult*>;

// The factor that a change must clear in these cases taken together.
inline constexpr double usual_margin = 1.01;
double margin_of(const CaseList& cases);

struct TimeChange {
  Comparison comparison;
  // The ratio is shown to be no greater. Empty if too few processes measured it to show anything.
  std::optional<double> at_most;
};

// The trimmed geometric mean. A comparison gives the ratio of two of these.
double typical_time(const std::vector<double>& times);

// Each list holds one time for each process, in microseconds. With fewer than three on a side the verdict is
// inconclusive, and the interval is only the range of the ratios seen.
TimeChange time_change(const std::vector<double>& times, const std::vector<double>& baseline_times,
                       double noise_floor, double margin = usual_margin);

// One case in two cells. Where their times alone are inconclusive, it is still `same` if it is so once every
// process is given the same cost of a launch.
TimeChange time_change(const CaseResult& result, const CaseResult& baseline);

inline Comparison compare_times(const std::vector<double>& times, const std::vector<double>& baseline_times,
                                double noise_floor, double margin = usual_margin) {
  return time_change(times, baseline_times, noise_floor, margin).comparison;
}

// For each process that timed all of the cases: their weighted sum, and their weighted geometric mean.
std::vector<double> weighted_sums(const CaseList& cases);
std::vector<double> geometric_means(const CaseList& cases);

}  // namespace matrix::check
