// A matrix's `slurm` key: where `matrix run --executor slurm` times the cells.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/yaml.hpp"

namespace matrix::plan {

// Nodes with one model of GPU. Every cell is timed once in each class.
struct GpuClass {
  // Safe as a file name.
  std::string name;
  // For sbatch: "--partition=gpu".
  std::vector<std::string> options;
  // The most jobs to split the cells into; 0 for one job to each baseline.
  unsigned jobs = 0;
  // The most jobs to have in the queue at once; 0 for no limit.
  unsigned max_queued = 0;
};

struct SlurmSpec {
  // With none in the file, there is one that asks for any GPU.
  std::vector<GpuClass> classes{{"gpu", {"--gres=gpu:1"}}};
  unsigned retries = 2;
  // The longest wait between two looks at the queue.
  double poll_seconds = 30;
  // From the first submission; jobs that have not ended by then are cancelled.
  std::optional<double> deadline_seconds;
};

SlurmSpec read_slurm(const YamlNode& node);

}  // namespace matrix::plan
