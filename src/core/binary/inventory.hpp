// What one binary holds: its bytes by section, and its GPU code down to the kernels.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/binary/device/device_code.hpp"
#include "core/binary/device/fatbin.hpp"
#include "core/binary/host/host_code.hpp"

namespace matrix::binary {

// One cubin, PTX text or piece of LTO IR.
struct CodeImage {
  CodeKind kind = CodeKind::unknown;
  Arch arch;
  std::string section;
  // From the start of its object.
  uint64_t offset = 0;
  // As stored: compressed, and with its entry header.
  uint64_t bytes = 0;
  // Equal for two copies of an image: a hash of its size, its SM and its first and last 4 kB.
  uint64_t fingerprint = 0;
  std::vector<Kernel> kernels;
  // Why it could not be decoded. Its kernels are then unknown, which every count has to admit.
  std::string error;
  Compression compression = Compression::none;
  // Whether it lies outside any fatbin.
  bool bare = false;
  // The offset of its fatbin, or else its own. The driver loads one image of each fatbin.
  uint64_t fatbin = 0;
  // Of the PTX ISA, or of the CUDA that made the cubin: 118 for 11.8. 0 if it is not known.
  int version = 0;
  // Whether nvcc --concat packed it together with others.
  bool concatenated = false;

  std::string sm_name() const { return arch.sm > 0 ? arch.name() : "unknown"; }
};

// An archive's member, or else the whole file.
struct ObjectInventory {
  // Empty outside an archive.
  std::string member;
  uint64_t bytes = 0;
  // Sums to `bytes`.
  std::map<std::string, uint64_t> bytes_by_section;
  std::vector<CodeImage> images;
};

enum class BinaryFormat { shared_library, executable, object, archive, cubin, fatbin, other, ptx };
constexpr auto enum_names(BinaryFormat /*unused*/) {
  return std::array{"shared-library", "executable", "object", "archive", "cubin", "fatbin", "other", "ptx"};
}

struct Inventory {
  std::string name;
  BinaryFormat format = BinaryFormat::other;
  // "x86-64", "aarch64"; empty where there is no host code.
  std::string machine;
  // For a thin archive, with its members'.
  uint64_t bytes = 0;
  // For an archive, one for each of Archive::members(), in that order. Otherwise one.
  std::vector<ObjectInventory> objects;
  HostCode host;
  // For a Windows file: PeFile::imports.
  std::optional<std::vector<std::string>> imported_dlls;
  // What cross_check_elf() found, for a linked file at Depth::thorough.
  std::vector<std::string> disagreements;
  bool linked() const { return format == BinaryFormat::shared_library || format == BinaryFormat::executable; }
  bool has_kernels() const;
  // The forms in which it holds kernels. An empty stub cubin is no code. Beside fatbins, bare cubins do not
  // count: a library loads those for the GPUs that they suit, and they make it run on no other.
  std::set<CodeForm> kernel_forms() const;
  // Whether an image that could not be decoded may hold the only kernels of its form.
  bool has_unread_forms() const;

  // Sums to `bytes`. What lies outside any section goes under a name in brackets.
  std::map<std::string, uint64_t> bytes_by_section() const;

  // Calls visit(const ObjectInventory&, const CodeImage&).
  template <typename Visitor>
  void for_each_image(const Visitor& visit) const {
    for (const auto& object : objects) {
      for (const auto& image : object.images) visit(object, image);
    }
  }
};

enum class Depth {
  // Stops at the entry headers: no kernels, fingerprints or host code.
  layout,
  // Lists the kernels of just one image of each kind and SM: enough to tell which GPUs have any code.
  survey,
  // Unpacks a large cubin only as far as its symbols, so damage within its instructions goes unseen.
  kernels,
  // Finds the same kernels, unpacks everything, and has LIEF check the reading of a linked file.
  thorough,
};

// Whether these first 4 kB of a file are those of a format that can hold GPU code.
bool is_binary(Bytes start);
// PTX is plain text, so its name has to tell too.
bool is_ptx_file(Bytes start, std::string_view name);
bool is_binary_file(const std::filesystem::path& file);

// Uses all cores. A file that is no binary, or whose structure is damaged, is an InputError that names it.
Inventory read_inventory(const std::filesystem::path& file, Depth depth = Depth::kernels);
// `place` is the file's real path, if it has one. A thin archive's members are looked for beside it.
Inventory read_inventory(Bytes bytes, const std::string& name, Depth depth,
                         const std::filesystem::path& place = {});

}  // namespace matrix::binary
