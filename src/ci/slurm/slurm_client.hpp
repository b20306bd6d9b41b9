// Slurm's commands, as far as the executor needs them. Each takes the cluster's name, which is empty for the
// local one. Only for another cluster does Slurm ask the accounting database.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace matrix::ci {

// The cluster to which the user's own sbatch would submit. Throws InputError if that may be one of several.
std::string chosen_cluster();

// The most tasks in one job array; 0 where arrays are turned off. Throws EnvironmentError if Slurm does not
// answer.
size_t slurm_array_limit(const std::string& cluster);

struct ArrayRequest {
  // Unique, since the array is found again by it.
  std::string name;
  // 0 for a plain job, which counts as task 0.
  size_t tasks = 0;
  std::vector<std::string> options;
  // Where the jobs run, and write logs/NAME-TASK.log.
  std::filesystem::path folder;
  std::filesystem::path script;
};

struct SbatchAnswer {
  // `unknown`: the answer was lost, so the jobs may or may not exist.
  // `later`: a limit on queued jobs is reached.
  enum class Kind { submitted, unknown, later, refused };

  Kind kind = Kind::submitted;
  // The job's id, or Slurm's error.
  std::string text;
};

SbatchAnswer submit_array(const std::string& cluster, const ArrayRequest& request);

struct QueueEntry {
  std::string id;
  // "PENDING", "PREEMPTED".
  std::string state;
  std::string reason;

  bool ended() const;
};

// By array name and task. Slurm forgets a job some minutes after its end.
using SlurmQueue = std::map<std::pair<std::string, size_t>, QueueEntry>;

// One call, however many arrays. Throws EnvironmentError if Slurm does not answer.
SlurmQueue read_queue(const std::string& cluster, const std::vector<std::string>& names);

// Works after Ctrl-C too. Warns, and returns false, if Slurm does not answer.
bool cancel_array(const std::string& cluster, const std::string& name);
void cancel_task(const std::string& cluster, const QueueEntry& entry);

}  // namespace matrix::ci
