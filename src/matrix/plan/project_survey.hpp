// What a project's source says of it, read without building it.
#pragma once

#include <set>

#include "matrix/plan/project_spec.hpp"

namespace matrix::plan {

inline constexpr const char* pip_build = "python3 -m pip wheel --no-deps --wheel-dir dist .";
// Before a command, this gives the cell's architectures to every nvcc from 11.5 on that it starts.
inline constexpr const char* gencode_for_nvcc = R"(NVCC_APPEND_FLAGS="$NVCC_APPEND_FLAGS $MATRIX_GENCODE")";

struct ProjectSurvey {
  // NVIDIA's libraries that have a link mode, and that its code or its build names.
  std::set<std::string> libraries;
  bool has_cuda_files = false;
};

ProjectSurvey survey_project(const ProjectSpec& project);

// A matrix for the CUDA project in that folder. `source` is the folder as the matrix is to name it.
std::optional<std::string> matrix_for_project(const std::filesystem::path& folder, const std::string& source);

}  // namespace matrix::plan
