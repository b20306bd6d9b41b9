// Builds the user's own project in a cell, in place of the reproducer. It runs nothing that it built.
#pragma once

#include <set>

#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

// What all cells of a project are built from. Both are in the store.
struct ProjectInputs {
  fs::path source;
  // pip's build requirements, if it has any.
  fs::path wheels;
};

struct ProjectBuild {
  BuiltCell built;
  // What shows that a figure may not be this cell's.
  std::vector<Problem> findings;
  // Of the artifacts, with each package unpacked.
  uint64_t unpacked_bytes = 0;
};

// Fills in the provenance's compiler, linker and link line. The cell's
// tools folder gets all that its benchmark needs.
ProjectBuild build_project(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                           const plan::MatrixFile& matrix, const ProjectInputs& inputs,
                           Provenance& provenance);

// What the build image needs for these cells.
std::set<std::string> project_packages(const plan::ProjectSpec& project,
                                       const std::vector<plan::Cell>& cells);

}  // namespace matrix::builder
