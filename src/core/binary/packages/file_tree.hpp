// The files of one folder, package file or image layer, as unpacking would leave them.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/binary/host/linkage.hpp"
#include "core/binary/inventory.hpp"

namespace matrix::binary {

// Gets each binary while its bytes are at hand. The hash tells later which file it was.
using BinaryVisitor = std::function<void(uint64_t hash, Bytes bytes, const Inventory& binary)>;

struct FileContent;

struct TreeNode {
  // Null for a symbolic link. Hard links share one.
  std::shared_ptr<FileContent> content;
  // Where a link of either kind leads, from the tree's root.
  std::string target;
};

// By path, without a leading "/" or "./".
using FileTree = std::map<std::string, TreeNode>;

struct FileContent {
  uint64_t bytes = 0;
  // Packed, in a zip file.
  std::optional<uint64_t> stored_bytes;
  // Equal for two copies of a file of this size; 0 if it was not taken.
  uint64_t hash = 0;
  std::optional<Inventory> binary;
  std::optional<Linkage> linkage;
  // Why a binary could not be read, after its name.
  std::string error;
  // Why a file that may hold binaries was not opened.
  std::string unread;
  // Of a small file that describes a package or an image, or that loads libraries.
  std::string text;
  // In an image: the layer that holds it, and whether that is of a base image of NVIDIA's.
  size_t layer = 0;
  bool in_nvidia_base = false;
  // Of a package or a layer.
  std::optional<FileTree> inner;
};

// "a/b" for "/a/./b/". What would lead above the root stays at the root.
std::string tree_path(const std::filesystem::path& path);

}  // namespace matrix::binary
