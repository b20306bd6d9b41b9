// Where a cell's processes look for libraries, so that they find what the cell ships and not what it drops.
#pragma once

#include <string>
#include <vector>

#include "core/results/built_cell.hpp"
#include "core/system/backend.hpp"
#include "core/system/files.hpp"

namespace matrix::bench {

class LibraryPath {
 public:
  LibraryPath(const BuiltCell& cell, const Backend& backend);

  // For LD_LIBRARY_PATH.
  const std::string& value() const { return value_; }
  // The cell's folders, and those that their links lead into.
  const std::vector<fs::path>& readable() const { return readable_; }
  // What a process said, without this machine's folders, since results are shared.
  std::string shareable(const std::string& text) const;

 private:
  TemporaryFolder dropped_;
  std::vector<fs::path> folders_;
  std::string value_;
  std::vector<fs::path> readable_;
};

}  // namespace matrix::bench
