// What a run must know to resume another's jobs: slurm/ledger.json. Field names are the JSON keys.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace matrix::ci {

enum class JobState { waiting, queued, done, abandoned };
constexpr auto enum_names(JobState /*unused*/) {
  return std::array{"waiting", "queued", "done", "abandoned"};
}

// One shard in one class of GPU.
struct SlurmJob {
  std::string gpu_class;
  unsigned shard = 1;
  unsigned shards = 1;
  JobState state = JobState::waiting;
  unsigned attempts = 0;
  // The name of the array that holds the latest attempt, and the task in it.
  std::string array;
  size_t task = 0;
  // How the latest attempt ended, if it gave no results.
  std::string ending;
};

struct SlurmLedger {
  int format = 1;
  // Names the run's folder, and begins the name of each of its arrays.
  std::string name;
  // Of the build and the classes; a run with another one starts again.
  std::string fingerprint;
  std::string created;
  // Seconds since 1970, from which the deadline counts; 0 before the first submission and after Ctrl-C.
  int64_t started = 0;
  bool finished = false;
  std::vector<std::string> arrays;
  std::vector<SlurmJob> jobs;
  // Where the jobs are; empty for the local cluster. Older ledgers do not say.
  std::optional<std::string> cluster;
};

}  // namespace matrix::ci
