// Where one process of a project's benchmark runs. What it writes there reaches no other process.
#pragma once

#include <map>
#include <string>

#include "core/results/built_cell.hpp"
#include "core/system/files.hpp"

namespace matrix::bench {

class ScratchFolder {
 public:
  // Holds the cell's shipped files and its tools. Large ones are links, and the rest are copies.
  explicit ScratchFolder(const BuiltCell& cell);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const fs::path& path() const { return folder_.path(); }
  // The name of an original that has been written to since; empty if there is none.
  std::string changed_original() const;

 private:
  TemporaryFolder folder_;
  std::map<fs::path, std::string> stamps_;
};

}  // namespace matrix::bench
