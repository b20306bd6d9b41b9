// What a package must meet, and what its packager has accepted: from a YAML file, or pyproject.toml's
// [tool.matrix].
#pragma once

#include <filesystem>
#include <optional>

#include "core/gpu/arch.hpp"
#include "core/results/gates.hpp"
#include "core/results/problem.hpp"
#include "core/text/version.hpp"
#include "package/limits/allow_list.hpp"

namespace matrix::package {

struct AcceptRule {
  std::string finding;
  // Wildcards for a file's path or its name. Each of these narrows the rule, unless empty.
  std::vector<std::string> files;
  std::vector<Arch> gpus;
  std::string reason;
};

struct PackageLimits {
  std::vector<Arch> gpus;
  std::optional<Version> driver;
  std::optional<uint64_t> size_budget;
  std::optional<Amount> growth;
  std::vector<AcceptRule> accept;
  std::vector<AllowRule> allowed;
};

// Nothing for a TOML file without [tool.matrix].
std::optional<PackageLimits> read_package_limits(const std::filesystem::path& file);

// Without suffixes or repeats: the GPU that runs sm_90a code is sm_90.
void add_gpu(Arch gpu, std::vector<Arch>& gpus);

// Field names are JSON keys.
struct AcceptedFinding {
  Problem finding;
  std::string reason;
};

// Takes out the findings whose files the rules cover between them.
std::vector<AcceptedFinding> take_accepted(std::vector<Problem>& findings,
                                           const std::vector<AcceptRule>& rules);

}  // namespace matrix::package
