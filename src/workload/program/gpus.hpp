#pragma once

#include <string>
#include <vector>

#include "core/results/timing.hpp"

namespace matrix::workload {

struct GpuDevice {
  // "GPU-…", or "MIG-…" for a slice of one. It names this machine's card, so it stays out of results.
  std::string uuid;
  Gpu gpu;
};

struct FoundGpus {
  std::vector<GpuDevice> devices;
  // Why `devices` is empty, if it is.
  std::string reason;
};

// The GPUs that nvidia-smi lists and CUDA_VISIBLE_DEVICES allows, in the order in which CUDA numbers them.
FoundGpus find_gpus();

// The first of each name.
std::vector<GpuDevice> one_of_each_model(const std::vector<GpuDevice>& devices);

}  // namespace matrix::workload
