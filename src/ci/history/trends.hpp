// A history as it is shown. Field names are the keys of `matrix history --json`, and of the report's block.
#pragma once

#include "check/changes.hpp"

namespace matrix::ci {

// `kernels` counts the forms of a cell's kernels. It only picks references for the gates, and is not shown.
enum class Metric { shipped_bytes, lost_kernels, time_us, kernels };
constexpr auto enum_names(Metric /*unused*/) {
  return std::array{"shipped_bytes", "lost_kernels", "time_us", "kernels"};
}

struct StoredRun {
  int64_t id = 0;
  std::string created;
  // The reason for which `history --accept` took it as the new level.
  std::optional<std::string> accepted;
};

// One figure of one cell, run after run. A time belongs to one GPU model, and to one case with one shape.
struct Series {
  std::string cell;
  Metric metric = Metric::shipped_bytes;
  std::string gpu;
  std::string case_name;
  // The ids of the runs that measured it, oldest first, and what each measured.
  std::vector<int64_t> runs;
  std::vector<double> values;
  // The usual standard error of one run's time, as a share of it.
  double noise = 0;
  // The case's description.
  std::string shape;
};

struct StepChange {
  // The place in `series`.
  size_t series = 0;
  // The first run at the new level, and the last one at the old.
  int64_t run = 0;
  int64_t previous_run = 0;
  std::string created;
  double before = 0;
  double after = 0;
  // "conv3x3 on NVIDIA H100: 114.0 µs → 120.3 µs (+5.5%)".
  std::string summary;
  // What differs between those two runs, and the same in a sentence.
  std::vector<check::Change> changes;
  std::string cause;
  // The files that grew, or the kernels that ran instead.
  std::string evidence;
  // Why a case became slower.
  std::vector<Cause> causes;
};

struct Trends {
  int format = 1;
  std::string matrix;
  std::vector<StoredRun> runs;
  std::vector<Series> series;
  // The newest first.
  std::vector<StepChange> steps;
};

}  // namespace matrix::ci
