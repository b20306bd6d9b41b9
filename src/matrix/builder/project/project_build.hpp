// Builds the user's own project in a cell, in place of the reproducer.
#pragma once

#include <set>

#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

// What a project's cell is built from. All are in the store.
struct ProjectInputs {
  fs::path source;
  // pip's build requirements, if it has any.
  fs::path wheels;
  // The packages of `requirements`, which take the place of those.
  fs::path python_folder;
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
std::set<std::string> project_packages(const plan::MatrixFile& matrix, const std::vector<plan::Cell>& cells);

}  // namespace matrix::builder
