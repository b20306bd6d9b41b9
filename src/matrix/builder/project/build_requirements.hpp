// What pip needs to build a wheel. It is fetched beforehand, since a container has no network.
#pragma once

#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/project_spec.hpp"

namespace matrix::builder {

// Field names are those that the interpreter is asked to print.
struct PythonBuild {
  std::string version;
  std::string glibc;
  // What the build of a wheel needs. Empty for any other project.
  std::vector<std::string> requirements;
};

// Whether pip would install anything for the build.
bool has_build_requirements(const plan::ProjectSpec& project, const fs::path& source);

// Asks the backend's Python. In a container, `source` must be from stored_source().
PythonBuild describe_python_build(const Backend& backend, const plan::ProjectSpec& project,
                                  const fs::path& source);

// A folder in the store, with wheels for the backend's Python; empty if the build needs none.
fs::path obtain_build_requirements(Store& store, const Backend& backend, const PythonBuild& python,
                                   bool offline);
bool has_obtained(const Store& store, const PythonBuild& python);

// The folder with the project's setup.py or pyproject.toml.
fs::path python_folder(const plan::ProjectSpec& project, const fs::path& source);

}  // namespace matrix::builder
