#pragma once

#include "core/gpu/arch.hpp"
#include "core/results/gates.hpp"
#include "core/text/version.hpp"

namespace matrix::check {

// How much slower than another build a build may be by default: over the suite, and in any one case.
inline constexpr double usual_slowdown = 0.05;
inline constexpr double usual_case_slowdown = 0.25;

// What a subject must meet. What is absent or false is not checked.
struct Limits {
  // The GPUs that the checks of code are for. With none, they are for every GPU.
  std::vector<Arch> gpus;
  bool wrong_values = false;
  bool packaging_errors = false;
  // Each of `gpus` is served.
  bool serves_gpus = false;
  // The link loses no kernel.
  bool lost_kernels = false;
  // No kernel is lost that a reference had.
  bool newly_lost_kernels = false;
  // Each GPU that a reference serves is still served.
  bool dropped_gpus = false;
  // As shares: over the suite, and for any one case. With the second, no case may stop running either.
  std::optional<double> slowdown;
  std::optional<double> case_slowdown;
  std::optional<uint64_t> size_budget;
  std::optional<uint64_t> deflated_budget;
  std::optional<Amount> growth;
  // The oldest driver that must load the code. Only a package tells what its code needs.
  std::optional<Version> driver;
  std::vector<Acceptance> accept;
};

}  // namespace matrix::check
