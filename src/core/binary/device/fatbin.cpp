// A fatbin is a 16-byte header and a run of entries, each a cubin, PTX or LTO IR for one architecture. NVIDIA
// does not publish the layout: the fields below are those that agree with cuobjdump on its own libraries.
//
// nvcc puts fatbins in .nv_fatbin and __nv_relfatbin, but cuDNN and cuBLAS also keep them in ordinary data,
// at any alignment, so they are found by their first eight bytes. Those bytes also occur in programs that
// write fatbins, so among other data a match counts only if an entry's header follows. In nvcc's own sections
// everything but zeros must be a fatbin, and whatever is not is reported.
#include "core/binary/device/fatbin.hpp"

namespace matrix::binary {
namespace {

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes;
  std::array<uint32_t, 2> unused_at_0x14;
  uint32_t sm;
  uint64_t unused_at_0x20;
  uint64_t flags;
  uint64_t unused_at_0x30;
  uint64_t unpacked_bytes;
};
static_assert(sizeof(EntryHeader) == 0x40);

constexpr uint64_t lz4_flag = 0x2000;
constexpr uint64_t zstd_flag = 0x8000;
constexpr uint64_t one_chip_flag = 0x100000;
constexpr uint64_t family_flag = 0x200000;

bool plausible(const EntryHeader& header) {
  return header.kind != 0 && header.kind <= 0x400 && header.header_bytes >= sizeof header &&
         header.header_bytes < (1U << 20) && header.sm < 1000;
}

CodeKind kind_of(const EntryHeader& header) {
  switch (header.kind) {
    case 1:
      return CodeKind::ptx;
    case 2:
      return CodeKind::sass;
    case 8:
      return CodeKind::lto;
    default:
      return CodeKind::unknown;
  }
}

FatbinEntry entry_at_start(Bytes bytes) {
  const auto header = load<EntryHeader>(bytes, 0, "a fatbin entry's header");
  if (!plausible(header)) throw InputError("corrupt: not a fatbin entry's header");
  FatbinEntry entry{.kind = kind_of(header), .arch = {static_cast<int>(header.sm)}};
  entry.payload = slice(bytes, header.header_bytes, header.payload_bytes, "a fatbin entry");
  entry.stored = bytes.substr(0, header.header_bytes + header.payload_bytes);
  entry.unpacked_bytes = entry.payload.size();
  if ((header.flags & one_chip_flag) != 0) entry.arch.suffix = 'a';
  if ((header.flags & family_flag) != 0) entry.arch.suffix = 'f';
  if ((header.flags & (lz4_flag | zstd_flag)) != 0) {
    entry.compression = (header.flags & zstd_flag) != 0 ? Compression::zstd : Compression::lz4;
    entry.payload = entry.payload.substr(0, header.compressed_bytes);
    entry.unpacked_bytes = header.unpacked_bytes;
  }
  if (entry.kind == CodeKind::unknown) entry.error = fmt::format("an entry of unknown kind {}", header.kind);
  return entry;
}

// Reads the fatbin at the start of `bytes`, and returns its size. A damaged one ends where the next begins.
size_t read_container(Bytes bytes, std::vector<FatbinEntry>& entries) {
  size_t offset = 0;
  try {
    const auto claimed = load<uint64_t>(bytes, fatbin_signature.size(), "a fatbin's header");
    offset = fatbin_header_bytes;
    while (offset - fatbin_header_bytes < claimed) {
      entries.push_back(entry_at_start(bytes.substr(offset, claimed - (offset - fatbin_header_bytes))));
      entries.back().fatbin = bytes.data();
      offset += entries.back().stored.size();
    }
    return offset;
  } catch (const InputError& error) {
    const size_t end = std::min(find_fatbin_signature(bytes, std::max<size_t>(offset, 1)), bytes.size());
    entries.push_back({.stored = bytes.substr(offset, end - offset), .error = error.what()});
    return end;
  }
}

bool entry_follows(Bytes bytes) {
  if (!holds_range(bytes, fatbin_header_bytes, sizeof(EntryHeader))) return false;
  return load<uint64_t>(bytes, fatbin_signature.size(), "") != 0 &&
         plausible(load<EntryHeader>(bytes, fatbin_header_bytes, ""));
}

size_t next_fatbin(Bytes bytes, size_t from, Surroundings surroundings) {
  size_t at = find_fatbin_signature(bytes, from);
  while (at != Bytes::npos && surroundings == Surroundings::other_data && !entry_follows(bytes.substr(at))) {
    at = find_fatbin_signature(bytes, at + 1);
  }
  return std::min(at, bytes.size());
}

}  // namespace

size_t find_fatbin_signature(Bytes bytes, size_t from) {
  // The magic number alone makes the better needle: the signature ends in a zero, and data is full of those.
  size_t at = find_bytes(bytes, fatbin_magic, from);
  while (at != Bytes::npos && !bytes.substr(at).starts_with(fatbin_signature)) {
    at = find_bytes(bytes, fatbin_magic, at + 1);
  }
  return at;
}

bool is_fatbin(Bytes bytes) {
  return bytes.starts_with(fatbin_magic);
}

std::vector<FatbinEntry> find_fatbin_entries(Bytes bytes, Surroundings surroundings) {
  std::vector<FatbinEntry> entries;
  for (size_t offset = 0; offset < bytes.size();) {
    const size_t start = next_fatbin(bytes, offset, surroundings);
    const Bytes gap = bytes.substr(offset, start - offset);
    if (surroundings == Surroundings::padding_only && gap.find_first_not_of('\0') != Bytes::npos) {
      entries.push_back({.stored = gap, .error = "corrupt: data that is not a fatbin"});
    }
    if (start == bytes.size()) break;
    offset = start + read_container(bytes.substr(start), entries);
  }
  return entries;
}

}  // namespace matrix::binary
