#pragma once

#include <string>
#include <vector>

#include "model/timing.hpp"

namespace matrix::bench {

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

// Why this GPU and its driver cannot run programs of those versions; empty if they can.
std::string why_cannot_run(const Gpu& gpu, const std::string& cuda_version,
                           const std::string& cudnn_version = "");

}  // namespace matrix::bench
