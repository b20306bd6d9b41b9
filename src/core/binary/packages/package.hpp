// Whatever ships together: binaries, folders and package files, read as one.
#pragma once

#include "core/binary/packages/container_image.hpp"
#include "core/binary/packages/installed.hpp"

namespace matrix::binary {

struct UnreadableFile {
  std::string name;
  std::string error;
};

struct PackageFile {
  std::string name;
  uint64_t bytes = 0;
  // As in FileContent.
  std::optional<uint64_t> stored_bytes;
  uint64_t hash = 0;
  // Its place in Package::binaries.
  std::optional<size_t> binary;
  std::optional<Linkage> linkage;
  // Such a package, as in pip's or apt's cache, is not installed.
  bool in_inner_package = false;
  // The text of a Python file that loads libraries by their paths.
  std::string loading_script;
  // As in FileContent.
  size_t layer = 0;
  bool in_nvidia_base = false;
};

struct Package {
  std::string name;
  std::vector<Inventory> binaries;
  // Damaged binaries within a folder or a package file. Their bytes count among `other_bytes`.
  std::vector<UnreadableFile> unreadable;
  uint64_t other_files = 0;
  uint64_t other_bytes = 0;
  // As the inputs lie on disk: a wheel counts with its compressed size.
  uint64_t stored_bytes = 0;
  // What was passed over, or counted only once.
  std::vector<std::string> notes;
  // Every file, binary or not, once.
  std::vector<PackageFile> files;
  // Their other names, and those of folders, to where each leads.
  std::map<std::string, std::string> links;
  // Files that may hold binaries, and could not be opened.
  std::vector<UnreadableFile> unopened;
  // Of a container image, lowest first.
  std::vector<ImageLayer> layers;
  // Its LD_LIBRARY_PATH, and the content of its /etc/ld.so.cache.
  std::vector<std::string> library_path;
  std::string loader_cache;
  // If the input is one folder: its real path.
  std::filesystem::path root;
  // The file name of each input that is a wheel, by what stands before its members' names.
  std::map<std::string, std::string> wheels;
  InstalledPackages installed;
  // False for loose binaries, and for a .deb or conda package: they may count on libraries that are not here.
  bool dependencies_known = true;

  // Unpacked.
  uint64_t bytes() const;
};

// Each input is a binary, a folder, a package file or an image; anything else is an InputError that names it.
// A file that links lead to several times is read once. A package file is streamed, one binary at a time.
Package read_package(const std::string& name, const std::vector<std::filesystem::path>& inputs,
                     Depth depth = Depth::kernels, const BinaryVisitor& visit = {});

}  // namespace matrix::binary
