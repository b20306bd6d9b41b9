// An environment's scripts hold its path. Left as they are, the copy's `pip` would change the original.
#pragma once

#include "package/prune/tree.hpp"

namespace matrix::prune {

struct Relocation {
  // New content for the tree's files, by their places.
  std::map<size_t, std::string> texts;
  // Compiled files that hold the old path, which has a fixed length there.
  std::vector<std::string> unchanged;
};

// `folder` holds the files. Does nothing unless it is a virtual or a conda environment. Throws InputError if
// a script could not hold the new path.
Relocation relocate(const fs::path& folder, const std::vector<TreeFile>& files, const fs::path& prefix);

}  // namespace matrix::prune
