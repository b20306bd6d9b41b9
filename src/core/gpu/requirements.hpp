// What a version of CUDA or cuDNN asks of the machine.
#pragma once

#include "core/results/timing.hpp"

namespace matrix::inline core {

// Why this GPU and its driver cannot run programs of those versions; empty if they can.
std::string why_cannot_run(const Gpu& gpu, const std::string& cuda_version,
                           const std::string& cudnn_version = "");

}  // namespace matrix::inline core
