// How the files of a saved image make one file system. `inspect` reads an image by this, and `prune` too.
#pragma once

#include "core/binary/packages/file_tree.hpp"
#include "core/formats/json.hpp"

namespace matrix::binary {

// Each is a path in the saved image.
struct ImageManifest {
  std::string config;
  std::vector<std::string> layers;
  // Of the manifest itself. Empty for an entry of Docker's manifest.json.
  std::string path;
};

// These need only the text of the tree's JSON files, and throw Json::exception if one is damaged.
// The images that an OCI index leads to:
std::vector<ImageManifest> manifests_in(const FileTree& tree, const Json& index);
// Nothing if the tree is no image. Throws InputError if it holds several.
std::optional<ImageManifest> manifest_of(const FileTree& tree);

inline constexpr std::string_view whiteout_prefix = ".wh.";

// Puts a layer's files and links over those of the layers below it. A whiteout hides only what lower layers
// hold, wherever it stands in its own.
template <typename Node>
void overlay(std::map<std::string, Node>& files, const std::map<std::string, Node>& layer) {
  for (const auto& [name, node] : layer) {
    if (files.empty()) break;
    std::filesystem::path path = name;
    const std::string file = path.filename();
    if (file.starts_with(whiteout_prefix))
      path.replace_filename(file == ".wh..wh..opq" ? "" : file.substr(whiteout_prefix.size()));
    const std::string folder = tree_path(path);
    // '0' follows '/'.
    folder.empty() ? files.clear()
                   : void(files.erase(files.lower_bound(folder + "/"), files.lower_bound(folder + "0")));
    // A folder replaces a file or a link of its name.
    for (; path.has_relative_path(); path = path.parent_path()) files.erase(path);
  }
  for (const auto& [name, node] : layer) {
    if (!std::string_view(name).substr(name.rfind('/') + 1).starts_with(whiteout_prefix)) files[name] = node;
  }
}

}  // namespace matrix::binary
