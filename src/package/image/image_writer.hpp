// Writes an image like a saved one, with some of its layers replaced.
#pragma once

#include "package/image/packing.hpp"
#include "package/image/saved_image.hpp"

namespace matrix::image {

// A new layer's tar file, in pieces. With none, the layer stays as it is.
using LayerPieces = std::vector<Bytes>;

struct WrittenLayer {
  std::string digest;
  std::string diff_id;
  uint64_t bytes = 0;
};

struct WrittenImage {
  std::vector<WrittenLayer> layers;
  // Of all its files.
  uint64_t bytes = 0;
};

// `out` becomes a folder or a tar file, as the original is. If it is empty, only the sizes are found. The
// same layers give the same bytes, on any number of cores.
WrittenImage write_image(const SavedImage& original, const std::vector<LayerPieces>& layers, Packing packing,
                         const fs::path& out);

// A tar file for `docker load`, with no name, so that loading it takes no other image's. A label makes it an
// image of its own, which can be removed again.
void write_for_engine(const SavedImage& image, const std::string& label, const fs::path& out);

}  // namespace matrix::image
