// Runs, kept whole in one SQLite file, with their figures beside them. docs/fleet.md has the schema.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "history/sqlite.hpp"
#include "model/results.hpp"

namespace matrix {

inline constexpr int history_format = 1;

enum class Metric { shipped_bytes, lost_kernels, time_us };
constexpr auto enum_names(Metric /*unused*/) {
  return std::array{"shipped_bytes", "lost_kernels", "time_us"};
}

struct StoredRun {
  int64_t id = 0;
  std::string created;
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
};

class HistoryFile {
 public:
  enum class IfMissing { refuse, create };

  // Throws InputError, and leaves the file alone, if it is anything but a history that this release can read.
  HistoryFile(const std::filesystem::path& file, IfMissing if_missing);

  // False if the file holds these very results already.
  bool add(const Results& results);

  std::vector<std::string> matrices() const;
  // The last `count` runs, oldest first.
  std::vector<StoredRun> runs(const std::string& matrix, size_t count) const;
  Results results_of(int64_t run) const;
  // With only the points of those runs.
  std::vector<Series> series(const std::string& matrix, const std::vector<StoredRun>& runs) const;

  // What to hold new results against, newest first: the run before them, and the older runs that last
  // measured what that one did not.
  std::vector<Results> runs_before(const Results& results) const;

 private:
  void add_points(int64_t run, const Results& results);

  std::filesystem::path file_;
  Database database_;
};

}  // namespace matrix
