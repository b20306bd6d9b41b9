// What pip needs to build a wheel. It is fetched beforehand, since a container has no network.
#pragma once

#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/project_spec.hpp"

namespace matrix::builder {

// A folder in the store, with wheels for the backend's Python; empty if the build needs none. `source` is
// from stored_source().
fs::path obtain_build_requirements(BuildRunner& builder, const plan::ProjectSpec& project,
                                   const fs::path& source, bool offline);

}  // namespace matrix::builder
