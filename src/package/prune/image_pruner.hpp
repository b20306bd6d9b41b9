// Makes a smaller container image. No file moves to another layer.
#pragma once

#include "package/image/saved_image.hpp"
#include "package/prune/options.hpp"

namespace matrix::prune {

// An empty `out` means a dry run.
PruneReport prune_image(const image::SavedImage& image, const fs::path& out, const fs::path& scratch,
                        const Options& options);

}  // namespace matrix::prune
