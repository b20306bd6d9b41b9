// `matrix run --executor slurm`: times a build on the cluster, through the folder slurm/ beside the results.
#pragma once

#include "ci/slurm/slurm_ledger.hpp"
#include "core/system/files.hpp"
#include "matrix/bench/bench.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::ci {

class SlurmRun {
 public:
  // Before the build: fails if Slurm does not answer, or if another run is using that folder.
  SlurmRun(plan::SlurmSpec spec, const fs::path& output_folder);

  // Adds the timings to the build's results. Resumes the jobs of a run that left the same build
  // unfinished.
  void time(pipeline::Build& build, const Suite& suite, const workload::BenchOptions& options);

  // Once the results are safe: the next run in this folder starts from nothing. False if a job was given up.
  bool finish();

 private:
  void start_or_resume(const pipeline::Build& build, const Suite& suite,
                       const workload::BenchOptions& options);
  void save();

  plan::SlurmSpec spec_;
  std::string cluster_;
  size_t array_limit_;
  fs::path folder_;
  FileDescriptor lock_;
  SlurmLedger ledger_;
  std::string saved_;
};

// For each class, its shards of the built cells.
std::vector<SlurmJob> plan_slurm_jobs(const Results& results, const plan::SlurmSpec& spec);

}  // namespace matrix::ci
