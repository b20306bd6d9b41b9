// Finds what a user's program has of its own, without running it, and builds its cells around that.
#pragma once

#include <mutex>

#include "matrix/pipeline/cell_packages.hpp"
#include "matrix/pipeline/pipeline.hpp"
#include "workload/program/python.hpp"

namespace matrix::pipeline {

// The major version of CUDA that a program uses: by what it links to, by its Python's packages, or else that
// of the newest toolkit that is installed. 0 if none of them tells.
int cuda_of_program(const Program& program);

class ProgramSetup {
 public:
  ProgramSetup(const plan::MatrixFile& matrix, const PlanOptions& options, Store& store);

  // Gives each cell its packages and its CUDA, and takes a version that is installed before one to download.
  void resolve(std::vector<plan::Cell>& cells, CellPackages& packages,
               provision::Provisioner& provisioner) const;

  // Fills in the result's size and findings. `log` gets that of the tools. Thread-safe.
  BuiltCell build(const plan::Cell& cell, provision::CellTrees trees, const CellPackages::Installed& packages,
                  CellResult& result, std::string& log);

 private:
  provision::Tree own_cudnn(const plan::Cell& cell, const fs::path& environment);
  provision::Tree tree_at_hand(plan::Component component, int cuda_major);

  const plan::MatrixFile& matrix_;
  const PlanOptions& options_;
  Store& store_;
  std::optional<workload::Python> python_;
  std::mutex mutex_;
};

}  // namespace matrix::pipeline
