// What `docker save` writes, and an OCI image layout: a manifest, and layers that are tar files.
#pragma once

#include "core/binary/packages/file_tree.hpp"

namespace matrix::binary {

struct ImageLayer {
  // Its path in the image's file.
  std::string name;
  // The instruction that made it, if the image tells.
  std::string created_by;
  uint64_t bytes = 0;
  // Of files that later layers delete or replace. They are downloaded all the same.
  uint64_t hidden_bytes = 0;
};

struct Image {
  // Lowest first.
  std::vector<ImageLayer> layers;
  // The LD_LIBRARY_PATH of its configuration.
  std::vector<std::string> library_path;
};

// By their names alone, since the manifest may come last. A blob may be a layer or a JSON document.
bool is_image_blob(const std::string& path);
bool is_image_index(const std::string& path);

// If the tree is an image, replaces it with the files that a container would see. Otherwise gives nothing.
Image apply_layers(FileTree& tree);

}  // namespace matrix::binary
