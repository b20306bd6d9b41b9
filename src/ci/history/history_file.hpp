// Runs, kept whole in one SQLite file, with their figures beside them.
#pragma once

#include <memory>

#include "ci/history/trends.hpp"
#include "core/results/results.hpp"

namespace SQLite {
class Database;
}

namespace matrix::ci {

// One number that a run measured. It points into the results.
struct Figure {
  const CellResult& cell;
  Metric metric;
  std::string_view gpu, case_name, shape;
  double value = 0;
  double noise = 0;
};

std::vector<Figure> figures_of(const Results& results);

// The run that the gates start from.
struct Level {
  int64_t run = 0;
  // Runs up to this id were there when it was accepted, and count no more.
  int64_t newest_run = 0;
};

class HistoryFile {
 public:
  enum class IfMissing { refuse, create };

  // Throws InputError, and leaves the file alone, if it is anything but a history that this release can read.
  HistoryFile(const std::filesystem::path& file, IfMissing if_missing);

  const std::filesystem::path& path() const { return file_; }

  // False if the file holds these results already.
  bool add(const Results& results);
  // Returns the run's matrix.
  std::string accept(int64_t run, const std::string& reason);

  // The id under which these results are stored, by whichever release.
  std::optional<int64_t> find(const Results& results) const;
  std::vector<std::string> matrices() const;
  // The last `count` runs, oldest first.
  std::vector<StoredRun> runs(const std::string& matrix, size_t count = INT64_MAX) const;
  // The latest to be accepted come first. Each run that format 1 stored counts too, as it did in those
  // releases.
  std::vector<Level> levels(const std::string& matrix) const;
  Results results_of(int64_t run) const;
  // With only the points of those runs.
  std::vector<Series> series(const std::string& matrix, const std::vector<StoredRun>& runs) const;

 private:
  // Gives SQLite's errors the file's name and the right exit status.
  auto guarded(const auto& action) const;
  void upgrade();

  std::filesystem::path file_;
  std::shared_ptr<SQLite::Database> database_;
};

}  // namespace matrix::ci
