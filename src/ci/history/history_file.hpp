// Runs, kept whole in one SQLite file, with their figures beside them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "ci/history/sqlite.hpp"
#include "ci/history/trends.hpp"
#include "core/results/results.hpp"

namespace matrix::ci {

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

}  // namespace matrix::ci
