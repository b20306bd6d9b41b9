// Builds and measures the cells of a matrix that has no project.
//
// A static payload takes most of a gigabyte, and a matrix has dozens. A run that times and bundles nothing
// has no use for one once it is measured. It keeps the measures in the store, and removes the payload.
#pragma once

#include <mutex>

#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/plan/matrix_file.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::pipeline {

// Thread-safe.
class PayloadCells {
 public:
  // `trees` has each cell's, as Provisioner::provide() gives them.
  PayloadCells(Store& store, const plan::MatrixFile& matrix, const std::vector<plan::Cell>& cells,
               const std::vector<std::optional<provision::CellTrees>>& trees, bool sizes_only);

  // Fills in the result's measures and provenance. With `sizes_only`, it returns nothing. `log` gets what the
  // builder's own log lacks.
  std::optional<BuiltCell> build(builder::BuildRunner& builder, const plan::Cell& cell,
                                 const provision::CellTrees& trees, CellResult& result, std::string& log);
  // Call it once for each cell that has trees, however its build ended.
  void finish(const plan::Cell& cell, const provision::CellTrees& trees);

 private:
  // The cells that may share a link.
  struct Group {
    size_t unfinished = 0;
    std::vector<fs::path> new_entries;
  };

  Group& group_of(const plan::Cell& cell, const provision::CellTrees& trees);

  Store& store_;
  const plan::MatrixFile& matrix_;
  bool sizes_only_;
  std::mutex mutex_;
  std::map<std::string, Group> groups_;
};

}  // namespace matrix::pipeline
