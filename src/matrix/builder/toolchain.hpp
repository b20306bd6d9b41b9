// How a project's build learns of its cell. docs/project.md lists the variables.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

using Variables = std::map<std::string, std::string>;

struct Compilers {
  std::string cxx;
  // nvcc refuses a compiler that is newer than itself.
  std::string for_nvcc;
};

// Gives the builder a compiler for the cell's CPU. Throws Unavailable if the backend has none.
void use_compiler_for(Cpu cpu, BuildRunner& builder);
// The Debian packages that the build image needs for that.
std::set<std::string> cross_compiler_packages(const plan::MatrixFile& matrix,
                                              const std::vector<plan::Cell>& cells);

// Throws Unavailable if the project has CUDA files, and there is no nvcc, or no compiler that it accepts.
Compilers choose_compilers(BuildRunner& builder, const plan::Cell& cell, const provision::Tree& cuda,
                           bool has_cuda_files);

struct Toolchain {
  // An empty value leaves the variable unset.
  Variables environment;
  // By name. They go in the folder that the toolchain was made for.
  std::map<std::string, std::string> files;
};

// The cell's architectures, with `all` and `all-major` spelled out as its nvcc takes them.
std::vector<CodeTarget> targets_of(const BuildRunner& builder, const plan::Cell& cell,
                                   const provision::Tree& cuda);

// `libraries` are the compiler's arguments for the cell's link mode.
Toolchain make_toolchain(const plan::Cell& cell, const provision::CellTrees& trees,
                         const Compilers& compilers, const std::vector<CodeTarget>& targets,
                         const std::vector<std::string>& libraries, const fs::path& folder);

// MATRIX_AXIS_NAME for every axis, and NAME too for one of the user's own.
Variables axis_variables(const Axes& axes);

}  // namespace matrix::builder
