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

constexpr uint16_t concatenated_kind = 0x100;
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

Arch arch_of(const EntryHeader& header) {
  const char suffix = (header.flags & family_flag) != 0     ? 'f'
                      : (header.flags & one_chip_flag) != 0 ? 'a'
                                                            : '\0';
  return {static_cast<int>(header.sm), suffix};
}

FatbinEntry entry_at_start(Bytes bytes) {
  const auto header = load<EntryHeader>(bytes, 0, "a fatbin entry's header");
  if (!plausible(header)) throw InputError("corrupt: not a fatbin entry's header");
  FatbinEntry entry{.kind = kind_of(header), .arch = arch_of(header)};
  entry.payload = slice(bytes, header.header_bytes, header.payload_bytes, "a fatbin entry");
  entry.stored = bytes.substr(0, header.header_bytes + header.payload_bytes);
  entry.unpacked_bytes = entry.payload.size();
  if ((header.flags & (lz4_flag | zstd_flag)) != 0) {
    entry.compression = (header.flags & zstd_flag) != 0 ? Compression::zstd : Compression::lz4;
    entry.payload = entry.payload.substr(0, header.compressed_bytes);
    entry.unpacked_bytes = header.unpacked_bytes;
  }
  if (entry.kind == CodeKind::unknown) entry.error = fmt::format("an entry of unknown kind {}", header.kind);
  return entry;
}

// Such an entry's header goes on with a count, and then a header for each image, which has the image's offset
// in place of its own size. Those headers differ in length, so each is found by the offset that it must have.
// Empty unless they account for the whole payload.
std::vector<FatbinEntry> concatenated_images(const FatbinEntry& whole) {
  const Bytes headers = whole.stored.substr(0, whole.payload.data() - whole.stored.data());
  const auto outer = load<EntryHeader>(headers, 0, "");
  if (outer.kind != concatenated_kind || !holds_range(headers, sizeof outer, 8)) return {};
  std::vector<FatbinEntry> images;
  uint64_t end = 0;
  for (size_t at = sizeof outer + 8; holds_range(headers, at, sizeof outer); at += 8) {
    const auto header = load<EntryHeader>(headers, at, "");
    if (header.version != outer.version || kind_of(header) == CodeKind::unknown || header.sm >= 1000 ||
        header.header_bytes - end >= 8 || header.header_bytes > whole.unpacked_bytes ||
        header.payload_bytes > whole.unpacked_bytes - header.header_bytes)
      continue;
    images.push_back({.kind = kind_of(header),
                      .arch = arch_of(header),
                      .payload = whole.payload,
                      .compression = whole.compression,
                      .unpacked_bytes = whole.unpacked_bytes,
                      .part = std::pair(header.header_bytes, header.payload_bytes)});
    end = header.header_bytes + header.payload_bytes;
    at += sizeof outer - 8;
  }
  constexpr size_t most_images = 64;
  if (images.size() != load<uint32_t>(headers, sizeof outer, "") || images.size() > most_images ||
      whole.unpacked_bytes - end >= 8)
    return {};
  Bytes rest = whole.stored;
  for (FatbinEntry& image : images) {
    image.stored = &image == &images.back() ? rest : rest.substr(0, whole.stored.size() / images.size());
    rest.remove_prefix(image.stored.size());
  }
  return images;
}

// Reads the fatbin at the start of `bytes`, and returns its size. A damaged one ends where the next begins.
size_t read_container(Bytes bytes, std::vector<FatbinEntry>& entries) {
  size_t offset = 0;
  try {
    const auto claimed = load<uint64_t>(bytes, fatbin_signature.size(), "a fatbin's header");
    offset = fatbin_header_bytes;
    while (offset - fatbin_header_bytes < claimed) {
      const FatbinEntry entry =
          entry_at_start(bytes.substr(offset, claimed - (offset - fatbin_header_bytes)));
      std::vector<FatbinEntry> images = concatenated_images(entry);
      if (images.empty()) images.push_back(entry);
      for (FatbinEntry& image : images) entries.emplace_back(std::move(image)).fatbin = bytes.data();
      offset += entry.stored.size();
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
