// A target keeps every cubin that runs on it, lower minors too: libraries choose kernels by GPU model, and
// not only by what the driver would prefer. PTX stays where the driver would compile it, and where it has a
// kernel that the loaded code lacks. Entries are removed and never blanked, since the driver does not fall
// back from a damaged one.
#include "package/prune/fatbins.hpp"

#include <algorithm>
#include <atomic>

#include <zstd.h>

#include "core/binary/device/unpacker.hpp"
#include "core/binary/kernel_table.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/parallel.hpp"
#include "workload/tracer/protocol.hpp"

namespace matrix::prune {
namespace {

using binary::EntryUnpacker;
using binary::FatbinEntry;

constexpr size_t fatbin_header_bytes = 16;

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

std::optional<Fatbin> fatbin_before(Bytes file, uint64_t first_entry) {
  if (first_entry < fatbin_header_bytes) return std::nullopt;
  const uint64_t offset = first_entry - fatbin_header_bytes;
  if (!file.substr(offset).starts_with(binary::fatbin_signature)) return std::nullopt;
  const auto size = binary::load<uint64_t>(file, offset + binary::fatbin_signature.size(), "a fatbin");
  if (!binary::holds_range(file, first_entry, size)) return std::nullopt;
  Fatbin fatbin{offset, file.substr(offset, fatbin_header_bytes + size)};
  fatbin.entries = binary::find_fatbin_entries(fatbin.bytes, binary::Surroundings::padding_only);
  // An entry of an unknown kind may be an index of the others.
  if (!std::ranges::all_of(fatbin.entries, &std::string::empty, &FatbinEntry::error)) return std::nullopt;
  return fatbin;
}

bool same_form(const FatbinEntry& one, const FatbinEntry& other) {
  return one.kind == other.kind && one.arch == other.arch;
}

// Whether the entries in the loaded form have every kernel of this PTX.
bool is_shadowed(const FatbinEntry& ptx, const Fatbin& fatbin, const FatbinEntry& loaded,
                 EntryUnpacker& unpacker) {
  const auto kernels = [&](const FatbinEntry& entry) {
    unpacker.open(entry);
    return entry.kind == CodeKind::ptx ? binary::ptx_kernels(unpacker)
                                       : binary::cubin_kernels(unpacker.whole());
  };
  binary::Inventory inventory;
  auto& images = inventory.objects.emplace_back().images;
  for (const FatbinEntry& entry : fatbin.entries) {
    if (same_form(entry, loaded))
      images.push_back({.kind = entry.kind, .arch = entry.arch, .kernels = kernels(entry)});
  }
  binary::KernelTable table;
  table.add(inventory);
  return std::ranges::all_of(kernels(ptx),
                             [&](const binary::Kernel& each) { return table.find(each.name) != nullptr; });
}

bool is_needed(const FatbinEntry& entry, const Fatbin& fatbin, Arch gpu, EntryUnpacker& unpacker) {
  // A program may hand LTO IR to nvJitLink, which compiles it as the driver does PTX.
  if (entry.kind == CodeKind::lto) return ptx_runs_on(entry.arch, gpu);
  if (!code_runs_on(entry.kind, entry.arch, gpu)) return false;
  const FatbinEntry& loaded = *loaded_form(fatbin.entries, gpu);
  if (entry.kind == CodeKind::sass || same_form(entry, loaded)) return true;
  try {
    return !is_shadowed(entry, fatbin, loaded, unpacker);
  } catch (const InputError&) {
    return true;
  }
}

// Null where zstd gains nothing, or the entry is stored in a way that is not known.
std::unique_ptr<std::string> repack(const FatbinEntry& entry, EntryUnpacker& unpacker) {
  const auto flags = binary::load<uint64_t>(entry.stored, flags_field, "an entry");
  if (entry.kind == CodeKind::lto || (flags & packing_flags & ~packed_by_lz4) != 0 ||
      binary::load<uint64_t>(entry.stored, reserved_field, "an entry") != 0)
    return nullptr;
  Bytes image;
  try {
    unpacker.open(entry);
    image = unpacker.whole();
  } catch (const InputError&) {
    return nullptr;
  }
  const size_t header_bytes = entry.payload.data() - entry.stored.data();
  auto stored = std::make_unique<std::string>(entry.stored);
  // Given only the room that the entry has now, zstd fails where it would not fit.
  const size_t packed = ZSTD_compress(stored->data() + header_bytes, stored->size() - header_bytes,
                                      image.data(), image.size(), zstd_level);
  if (ZSTD_isError(packed) != 0) return nullptr;
  const uint64_t padded = (packed + 7) / 8 * 8;
  if (header_bytes + padded >= entry.stored.size()) return nullptr;
  stored->resize(header_bytes + packed);
  stored->resize(header_bytes + padded);
  stored->shrink_to_fit();
  set_field(*stored, payload_bytes_field, padded);
  set_field(*stored, packed_bytes_field, static_cast<uint32_t>(packed));
  set_field(*stored, flags_field, (flags & ~packing_flags) | packed_by_zstd);
  set_field(*stored, unpacked_bytes_field, uint64_t{image.size()});
  return stored;
}

std::optional<SmallerFatbin> shrink(const Fatbin& fatbin, const Options& options, EntryUnpacker& unpacker) {
  std::vector<Arch> idle;
  std::ranges::copy_if(options.gpus, std::back_inserter(idle),
                       [&](Arch gpu) { return idle_in_workload(fatbin, gpu, options); });
  SmallerFatbin smaller;
  uint64_t size = 0;
  for (const FatbinEntry& entry : fatbin.entries) {
    const auto needs = [&](Arch gpu) {
      return (entry.kind == CodeKind::lto || std::ranges::count(idle, gpu) == 0) &&
             is_needed(entry, fatbin, gpu, unpacker);
    };
    if (!options.gpus.empty() && std::ranges::none_of(options.gpus, needs)) {
      smaller.dropped_bytes += entry.stored.size();
      continue;
    }
    auto packed = options.compress ? repack(entry, unpacker) : nullptr;
    size += smaller.entries.emplace_back(packed ? Bytes(*packed) : entry.stored).size();
    if (packed) smaller.repacked.push_back(std::move(packed));
  }
  if (smaller.dropped_bytes == 0 && smaller.repacked.empty()) return std::nullopt;
  smaller.header = fatbin.bytes.substr(0, fatbin_header_bytes);
  set_field(smaller.header, binary::fatbin_signature.size(), size);
  return smaller;
}

}  // namespace

FoundFatbins find_fatbins(Bytes file) {
  FoundFatbins found;
  uint64_t end = 0;
  binary::read_inventory(file, "its GPU code", binary::Depth::layout)
      .for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
        if (image.offset < end) return;
        if (auto fatbin = fatbin_before(file, image.offset); fatbin && fatbin->offset >= end) {
          end = fatbin->offset + fatbin->bytes.size();
          found.fatbins.push_back(std::move(*fatbin));
        } else {
          found.unread_bytes += image.bytes;
        }
      });
  return found;
}

bool idle_in_workload(const Fatbin& fatbin, Arch gpu, const Options& options) {
  // What the driver compiles from PTX cannot be matched with its source.
  if (!options.workload || options.workload->gpu != gpu || reach_of(fatbin.entries, gpu) != Reach::native)
    return false;
  EntryUnpacker unpacker;
  return std::ranges::none_of(fatbin.entries, [&](const FatbinEntry& entry) {
    if (entry.kind != CodeKind::sass || !cubin_runs_on(entry.arch, gpu)) return false;
    try {
      unpacker.open(entry);
      return options.workload->cubins.contains(tracer::cubin_hash(unpacker.whole()));
    } catch (const InputError&) {
      return true;
    }
  });
}

std::vector<std::optional<SmallerFatbin>> shrink_fatbins(const std::vector<Fatbin>& fatbins,
                                                         const Options& options) {
  // Each core holds an unpacked image, and those reach 75 MB.
  constexpr unsigned most_cores = 4;
  std::vector<std::optional<SmallerFatbin>> smaller(fatbins.size());
  std::atomic<size_t> next = 0;
  parallel_for(std::min(most_cores, usable_cores()), [&](size_t /*core*/) {
    EntryUnpacker unpacker;
    for (size_t index = next++; index < fatbins.size(); index = next++) {
      throw_if_interrupted();
      smaller[index] = shrink(fatbins[index], options, unpacker);
    }
  });
  return smaller;
}

}  // namespace matrix::prune
