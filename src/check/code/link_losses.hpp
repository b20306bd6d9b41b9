// Which of the kernels that a static link lost matter to which GPUs.
#pragma once

#include "core/gpu/gpu_code.hpp"
#include "core/results/coverage.hpp"

namespace matrix::check {

// Lost kernels of one SM, and the GPUs that would have loaded them.
struct Loss {
  std::string sm;
  uint64_t kernels = 0;
  std::vector<std::string> gpus;
};

std::vector<Loss> losses_of(const Coverage& coverage, const std::vector<Arch>& gpus);

// Whether one of those GPUs would load these kernels. No GPUs stands for all.
bool would_load(const LostKernels& lost, const std::vector<Arch>& gpus);

// The counts of those that one of the GPUs would load. No GPUs stands for all.
Coverage losses_for(const Coverage& coverage, const std::vector<Arch>& gpus);

// The same, for the kernels that only `after` lost.
Coverage losses_since(const Coverage& before, const Coverage& after, const std::vector<Arch>& gpus);

}  // namespace matrix::check
