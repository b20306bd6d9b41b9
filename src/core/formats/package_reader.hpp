#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace matrix::inline core {

struct PackageEntry {
  enum class Kind { file, symlink, hard_link };

  // As the package spells it, without a leading "./". It is not to be trusted as a path.
  std::string name;
  Kind kind = Kind::file;
  std::string link_target;
  uint64_t bytes = 0;
  bool executable = false;
  // The next block of the content, valid until the next call; empty at the end.
  std::function<std::string_view()> read_block;
};

// By name: .whl, .zip, .conda, .deb, .tar, .tgz, and .tar.gz, .bz2, .xz or .zst.
bool is_package(const std::filesystem::path& file);

// Streams the files that the package installs, opening the inner archive of a .conda or .deb. Content that
// `visit` does not read is skipped. `on_progress` gets the bytes of the package file read so far.
void for_each_package_entry(const std::filesystem::path& package,
                            const std::function<void(PackageEntry&)>& visit,
                            const std::function<void(uint64_t)>& on_progress = {});

// Streams the tar file, compressed or not, that is `outer`'s content. `start` is what was read of it already.
void for_each_inner_entry(PackageEntry& outer, std::string_view start,
                          const std::function<void(PackageEntry&)>& visit);

// Streams a file that may be compressed with gzip, bzip2, xz or zstd.
void for_each_decompressed_block(const std::filesystem::path& file,
                                 const std::function<void(std::string_view)>& visit);
// The same for bytes in memory. `name` is for errors.
void for_each_decompressed_block(const std::string& name, std::string_view bytes,
                                 const std::function<void(std::string_view)>& visit);

}  // namespace matrix::inline core
