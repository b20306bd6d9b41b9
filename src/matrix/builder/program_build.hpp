// A program's cell is built from nothing but the libraries that it swaps in, and the tools to replay its
// calls.
#pragma once

#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/cells.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

// `wheels` has the installed package for each axis of another library than CUDA and cuDNN.
BuiltCell gather_program(Store& store, const plan::Cell& cell, const Program& program,
                         const provision::CellTrees& trees, const std::map<std::string, fs::path>& wheels);

// A folder with the runner, and below it a payload for every kind of case. The libraries beside that payload
// serve where the program loads none of its own.
fs::path build_replay_tools(BuildRunner& builder, const provision::CellTrees& trees);

}  // namespace matrix::builder
