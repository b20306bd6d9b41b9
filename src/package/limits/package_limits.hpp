// What a package must meet, and what its packager has accepted: from a YAML file, or pyproject.toml's
// [tool.matrix].
#pragma once

#include <filesystem>
#include <optional>

#include "check/limits.hpp"
#include "core/results/problem.hpp"

namespace matrix::package {

// Nothing for a TOML file without [tool.matrix].
std::optional<check::Limits> read_package_limits(const std::filesystem::path& file);

// Without suffixes or repeats: the GPU that runs sm_90a code is sm_90.
void add_gpu(Arch gpu, std::vector<Arch>& gpus);

// Field names are JSON keys.
struct AcceptedFinding {
  Problem finding;
  std::string reason;
};

// Takes out the findings whose files the rules cover between them.
std::vector<AcceptedFinding> take_accepted(std::vector<Problem>& findings,
                                           const std::vector<Acceptance>& rules);

}  // namespace matrix::package
