#pragma once

#include "package/prune/image_contents.hpp"

namespace matrix::prune {

// Adds what a user should know of an image's base and its manifests. The report has its layers already.
void add_image_findings(const image::SavedImage& image, const ImageContents& contents, size_t nvidia_layers,
                        const stubs::Verdicts& verdicts, const Options& options, PruneReport& report);

}  // namespace matrix::prune
