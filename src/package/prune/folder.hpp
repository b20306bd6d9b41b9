// Copies a folder, with its linked files and wheels pruned.
#pragma once

#include "package/prune/tree.hpp"

namespace matrix::prune {

// An empty `to` means a dry run. `scratch` must be on the same file system.
PruneReport prune_folder(const fs::path& from, const fs::path& to, const fs::path& scratch,
                         const Options& options);

bool is_within(const fs::path& path, const fs::path& folder);

}  // namespace matrix::prune
