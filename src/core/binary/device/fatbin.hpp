#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/binary/bytes.hpp"
#include "core/gpu/gpu_code.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::binary {

enum class Compression { none, lz4, zstd };

// One translation unit's code for one architecture, as it is stored.
struct FatbinEntry {
  CodeKind kind = CodeKind::unknown;
  Arch arch;
  // With its header and padding.
  Bytes stored;
  Bytes payload;
  Compression compression = Compression::none;
  uint64_t unpacked_bytes = 0;
  // Why `stored` makes no sense as an entry, if it does not.
  std::string error;
  // Where its fatbin starts. Null for an image that lies in none.
  const char* fatbin = nullptr;
  // nvcc --concat packs several images as one payload. Each is then an entry with that payload, a share of
  // the stored bytes, and its own offset and size in what the payload unpacks to.
  std::optional<std::pair<uint64_t, uint64_t>> part;
};

// The magic number 0xBA55ED50, version 1, and a header of 16 bytes.
inline constexpr Bytes fatbin_signature{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};
inline constexpr size_t fatbin_header_bytes = 16;
inline constexpr Bytes fatbin_magic = fatbin_signature.substr(0, 4);

size_t find_fatbin_signature(Bytes bytes, size_t from);
bool is_fatbin(Bytes bytes);

// What else a range of bytes may hold.
enum class Surroundings { other_data, padding_only };

// Never throws: damage becomes an entry with an error. Entries do not overlap.
std::vector<FatbinEntry> find_fatbin_entries(Bytes bytes, Surroundings surroundings);

}  // namespace matrix::binary
