// nvcc keeps fatbins in two sections of its own, and hands each to the runtime through a wrapper
// (fatbinary_section.h). A fatbin anywhere else may be part of an archive, be covered by a checksum, or have
// its length stored beside it, so it stays as it is.
#include "package/prune/fatbins.hpp"

#include <algorithm>

#include "package/prune/elf_layout.hpp"

namespace matrix::prune {
namespace {

struct FatbinWrapper {
  uint32_t magic;
  uint32_t version;
  uint64_t address;
  uint64_t unused;
};

constexpr uint32_t wrapper_magic = 0x466243B1;
constexpr uint32_t device_link_version = 2;

// What the loader writes into this section, by address.
std::map<uint64_t, uint64_t> relocations_in(const binary::ElfFile& elf, const binary::ElfSection& target) {
  const binary::ElfSymbols symbols = elf.dynamic_symbols();
  std::map<uint64_t, uint64_t> values;
  for (const binary::ElfSection& table : elf.sections()) {
    if (table.type != SHT_RELA || (table.flags & SHF_ALLOC) == 0) continue;
    for (size_t at = 0; binary::holds_range(table.bytes, at, sizeof(Elf64_Rela)); at += sizeof(Elf64_Rela)) {
      const auto entry = binary::load<Elf64_Rela>(table.bytes, at, "a relocation");
      if (entry.r_offset - target.address >= target.size) continue;
      const size_t symbol = ELF64_R_SYM(entry.r_info);
      values[entry.r_offset] = (symbol == 0 ? 0 : symbols.record(symbol).st_value) + entry.r_addend;
    }
  }
  return values;
}

// The offset of each fatbin that a wrapper points to, and whether a device link made it.
std::map<uint64_t, bool> wrapped_fatbins(const binary::ElfFile& elf) {
  const std::vector<Elf64_Phdr> segments = program_headers(elf);
  std::map<uint64_t, bool> found;
  for (const binary::ElfSection& section : elf.sections()) {
    if (section.name != ".nvFatBinSegment") continue;
    const std::map<uint64_t, uint64_t> relocated = relocations_in(elf, section);
    for (size_t at = 0; binary::holds_range(section.bytes, at, sizeof(FatbinWrapper)); at += 8) {
      const auto wrapper = binary::load<FatbinWrapper>(section.bytes, at, "a fatbin's wrapper");
      if (wrapper.magic != wrapper_magic) continue;
      const auto value = relocated.find(section.address + at + offsetof(FatbinWrapper, address));
      const auto offset = offset_of(value == relocated.end() ? wrapper.address : value->second, segments);
      found[offset.value_or(0)] |= wrapper.version == device_link_version;
    }
  }
  return found;
}

std::optional<Fatbin> fatbin_before(Bytes file, uint64_t first_entry) {
  if (first_entry < binary::fatbin_header_bytes) return std::nullopt;
  const uint64_t offset = first_entry - binary::fatbin_header_bytes;
  if (!file.substr(offset).starts_with(binary::fatbin_signature)) return std::nullopt;
  const auto size = binary::load<uint64_t>(file, offset + binary::fatbin_signature.size(), "a fatbin");
  if (!binary::holds_range(file, first_entry, size)) return std::nullopt;
  Fatbin fatbin{offset, file.substr(offset, binary::fatbin_header_bytes + size)};
  fatbin.entries = binary::find_fatbin_entries(fatbin.bytes, binary::Surroundings::padding_only);
  // An entry of an unknown kind may be an index of the others.
  if (!std::ranges::all_of(fatbin.entries, &std::string::empty, &binary::FatbinEntry::error))
    return std::nullopt;
  return fatbin;
}

}  // namespace

FoundFatbins find_fatbins(const binary::ElfFile& elf, const binary::Inventory& inventory) {
  const std::map<uint64_t, bool> wrapped = wrapped_fatbins(elf);
  auto links_left = std::ranges::count(wrapped, true, &std::pair<const uint64_t, bool>::second);
  FoundFatbins found;
  uint64_t end = 0;
  inventory.for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
    if (image.offset < end) return;
    std::optional<Fatbin> fatbin = fatbin_before(elf.bytes(), image.offset);
    if (!fatbin || fatbin->offset < end) {
      found.unread_bytes += image.bytes;
      return;
    }
    end = fatbin->offset + fatbin->bytes.size();
    const auto wrapper = wrapped.find(fatbin->offset);
    if (image.section == "__nv_relfatbin") {
      fatbin->role = FatbinRole::relocatable;
    } else if (wrapper != wrapped.end() && wrapper->second) {
      fatbin->role = FatbinRole::device_linked;
      --links_left;
    } else if (wrapper == wrapped.end() && image.section != ".nv_fatbin") {
      found.embedded_bytes += fatbin->bytes.size();
      return;
    }
    found.fatbins.push_back(std::move(*fatbin));
  });
  // If a device link's fatbin is empty or was not read, any relocatable code may be needed.
  for (Fatbin& fatbin : found.fatbins) {
    if (links_left > 0) fatbin.role = FatbinRole::whole;
  }
  return found;
}

}  // namespace matrix::prune
