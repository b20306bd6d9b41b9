// The axes `prune-for` and `prune-compress`, which derive many cells from one build of a project.
#pragma once

#include "matrix/builder/project/project_build.hpp"

namespace matrix::pipeline {

// The cell whose build this one prunes.
plan::Cell without_prune_axes(plan::Cell cell);

// Puts pruned copies in the place of the project's own files. NVIDIA's libraries are never changed.
void apply_prune_axes(Store& store, const plan::Cell& cell, builder::ProjectBuild& project);

}  // namespace matrix::pipeline
