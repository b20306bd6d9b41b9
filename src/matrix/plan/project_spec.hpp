// A matrix's `project` key: the user's own code, built in place of the reproducer.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/formats/yaml.hpp"
#include "core/results/built_cell.hpp"

namespace matrix::plan {

// Whether NVIDIA's shared libraries are part of the upload, or come as its dependencies.
enum class NvidiaLibraries { bundled, external };
constexpr auto enum_names(NvidiaLibraries /*unused*/) {
  return std::array{"bundled", "external"};
}

struct ProjectSpec {
  std::filesystem::path source;
  // A shell command.
  std::string build;
  // Wildcard patterns. One with a slash is for a path from the top of the source, any other for a name.
  std::vector<std::string> artifacts;
  std::vector<std::string> ignore;
  std::vector<std::string> benchmark_files;
  // Debian packages for the build image.
  std::vector<std::string> packages;
  std::optional<ProjectBenchmark> benchmark;
  // `build` as the shell gets it, so that a list stops at the first command that fails.
  std::string script;
  NvidiaLibraries nvidia_libraries = NvidiaLibraries::bundled;
  // Those that have a link mode: as the matrix lists them, or else as the source mentions them.
  std::set<std::string> libraries;
  bool has_cuda_files = false;
  // The variables of the user's shell that reach the build.
  std::vector<std::string> environment;
  // For pip, beside those of pyproject.toml.
  std::vector<std::string> build_requirements;

  bool ignores(const std::filesystem::path& relative) const;
  bool makes_wheel() const;
};

bool matches_pattern(const std::string& pattern, const std::filesystem::path& relative);
bool is_python_project(const std::filesystem::path& folder);

// Paths are relative to `base`.
ProjectSpec read_project(const YamlNode& node, const std::filesystem::path& base);

}  // namespace matrix::plan
