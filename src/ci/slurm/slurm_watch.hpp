// Keeps a ledger's jobs in Slurm's queue until each has left its results or has been given up.
#pragma once

#include <functional>

#include "ci/slurm/slurm_ledger.hpp"
#include "core/system/files.hpp"
#include "matrix/plan/slurm_spec.hpp"

namespace matrix::ci {

struct WatchSettings {
  const plan::SlurmSpec& spec;
  // Holds bundle/, and gets parts/, logs/ and scripts/.
  fs::path folder;
  size_t array_limit = 0;
  int processes = 0;
  // Called before each submission, and after each change.
  std::function<void()> save_ledger;
};

fs::path part_file(const fs::path& folder, const SlurmJob& job);

// On Ctrl-C it cancels its jobs, and throws Interrupted. Any other error leaves them for the next run.
void watch_jobs(SlurmLedger& ledger, const WatchSettings& settings);

// False if some may still be in the queue.
bool cancel_queued_jobs(const SlurmLedger& ledger);

}  // namespace matrix::ci
