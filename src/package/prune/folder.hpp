// Copies a folder, with its linked files and wheels pruned.
#pragma once

#include "core/system/files.hpp"
#include "package/prune/options.hpp"

namespace matrix::prune {

// An empty `to` means a dry run. Unpacked wheels take room in `scratch`.
PruneReport prune_folder(const fs::path& from, const fs::path& to, const fs::path& scratch,
                         const Options& options);

bool is_within(const fs::path& path, const fs::path& folder);

}  // namespace matrix::prune
