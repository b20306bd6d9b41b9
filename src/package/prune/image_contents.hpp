// The files that a container of an image would see.
#pragma once

#include "package/image/saved_image.hpp"
#include "package/prune/tree.hpp"

namespace matrix::prune {

class ImageContents {
 public:
  // The files of the lowest `base_layers` are fixed.
  ImageContents(const image::SavedImage& image, size_t base_layers);

  const Tree& tree() const { return tree_; }
  // The entry that holds the content of a file or a hard link; null for any other entry.
  const image::TarEntry* content_of(const image::TarEntry& entry) const;
  // The place in the tree of that content, unless later layers hide it under every name.
  std::optional<size_t> place_of(const image::TarEntry* content) const;
  bool is_visible(const image::TarEntry& entry) const;
  size_t layer_of(size_t place) const { return layers_[place]; }

 private:
  std::vector<TreeFile> list_files(const image::SavedImage& image, size_t base_layers);

  std::map<std::string, const image::TarEntry*> visible_;
  std::map<const image::TarEntry*, const image::TarEntry*> link_contents_;
  std::map<const image::TarEntry*, size_t> places_;
  std::vector<size_t> layers_;
  Tree tree_;
};

}  // namespace matrix::prune
