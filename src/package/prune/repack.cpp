#include "package/prune/repack.hpp"

#include <zstd.h>

namespace matrix::prune {
namespace {

// Fields of an entry's header, as nvcc writes them with and without --compress-mode.
constexpr size_t payload_bytes_field = 0x08;
constexpr size_t packed_bytes_field = 0x10;
constexpr size_t flags_field = 0x28;
constexpr size_t reserved_field = 0x30;
constexpr size_t unpacked_bytes_field = 0x38;
constexpr uint64_t packing_flags = 0xF000;
constexpr uint64_t packed_by_lz4 = 0x2000;
constexpr uint64_t packed_by_zstd = 0x8000;
// Level 19 takes ten times as long.
constexpr int zstd_level = 12;

template <typename Number>
void set_field(std::string& bytes, size_t offset, Number value) {
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

}  // namespace

bool can_repack(const binary::FatbinEntry& entry) {
  return !entry.part && entry.kind != CodeKind::lto &&
         (binary::load<uint64_t>(entry.stored, flags_field, "an entry") & packing_flags & ~packed_by_lz4) ==
             0 &&
         binary::load<uint64_t>(entry.stored, reserved_field, "an entry") == 0;
}

std::string repacked_slice(binary::Bytes slice, binary::Bytes before) {
  // As far back as zstd looks at this level.
  constexpr size_t reach = 4 << 20;
  before.remove_prefix(before.size() - std::min(before.size(), reach));
  static thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                       ZSTD_freeCCtx);
  std::string packed(ZSTD_compressBound(slice.size()), '\0');
  const size_t size = ZSTD_compress_usingDict(context.get(), packed.data(), packed.size(), slice.data(),
                                              slice.size(), before.data(), before.size(), zstd_level);
  return ZSTD_isError(size) != 0 ? std::string(slice) : packed.substr(0, size);
}

std::string repack(const binary::FatbinEntry& entry, binary::EntryUnpacker& unpacker) {
  if (!can_repack(entry)) return {};
  const auto flags = binary::load<uint64_t>(entry.stored, flags_field, "an entry");
  binary::Bytes image;
  try {
    unpacker.open(entry);
    image = unpacker.whole();
  } catch (const InputError&) {
    return {};
  }
  const size_t header_bytes = entry.payload.data() - entry.stored.data();
  std::string stored(entry.stored);
  // Given only the room that the entry has now, zstd fails where it would not fit.
  const size_t packed = ZSTD_compress(stored.data() + header_bytes, stored.size() - header_bytes,
                                      image.data(), image.size(), zstd_level);
  if (ZSTD_isError(packed) != 0) return {};
  const uint64_t padded = (packed + 7) / 8 * 8;
  if (header_bytes + padded >= entry.stored.size()) return {};
  stored.resize(header_bytes + packed);
  stored.resize(header_bytes + padded);
  stored.shrink_to_fit();
  set_field(stored, payload_bytes_field, padded);
  set_field(stored, packed_bytes_field, static_cast<uint32_t>(packed));
  set_field(stored, flags_field, (flags & ~packing_flags) | packed_by_zstd);
  set_field(stored, unpacked_bytes_field, uint64_t{image.size()});
  return stored;
}

std::string fatbin_header(binary::Bytes fatbin, uint64_t entry_bytes) {
  std::string header(fatbin.substr(0, binary::fatbin_header_bytes));
  set_field(header, binary::fatbin_signature.size(), entry_bytes);
  return header;
}

}  // namespace matrix::prune
