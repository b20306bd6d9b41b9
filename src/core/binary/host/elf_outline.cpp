#include "core/binary/host/elf_outline.hpp"

#include <algorithm>

namespace matrix::binary {
namespace {

// Smaller gaps stay, so there are few cuts, and a small file is its own outline.
constexpr uint64_t least_cut = 64 << 10;

bool is_loader_table(const Elf64_Shdr& section) {
  constexpr std::array<uint32_t, 5> types = {SHT_DYNAMIC, SHT_DYNSYM, SHT_STRTAB, SHT_HASH, SHT_GNU_HASH};
  return (section.sh_flags & SHF_ALLOC) != 0 && std::ranges::count(types, section.sh_type) > 0;
}

}  // namespace

ElfOutline::ElfOutline(const ElfFile& elf) : elf_(elf) {
  // Without sections, nothing tells the tables from the rest.
  if (elf.section_count() == 0) return;
  std::vector<Span> sorted = tables();
  std::ranges::sort(sorted, {}, &Span::begin);
  std::vector<Span> kept = sorted;
  for (size_t index = 0; index < elf.header().e_phnum; ++index) {
    const Elf64_Phdr segment = elf.segment(index);
    // A segment stays from its start to the last table that starts within it.
    const auto after =
        std::ranges::lower_bound(sorted, segment.p_offset + segment.p_filesz, {}, &Span::begin);
    if (segment.p_type == PT_LOAD && after != sorted.begin() && std::prev(after)->begin > segment.p_offset)
      kept.push_back({segment.p_offset, std::prev(after)->begin});
  }
  kept.push_back({elf.bytes().size(), elf.bytes().size()});
  std::ranges::sort(kept, {}, &Span::begin);
  uint64_t covered = 0;
  for (const Span span : kept) {
    if (span.begin > covered && span.begin - covered >= least_cut) cuts_.push_back({covered, span.begin});
    covered = std::max(covered, span.end);
  }
}

std::vector<ElfOutline::Span> ElfOutline::tables() const {
  std::vector<Span> spans;
  const auto add = [&](uint64_t offset, uint64_t size) {
    const uint64_t begin = std::min<uint64_t>(offset, elf_.bytes().size());
    spans.push_back({begin, begin + std::min(size, elf_.bytes().size() - begin)});
  };
  const Elf64_Ehdr& header = elf_.header();
  add(0, sizeof header);
  add(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  add(header.e_shoff, elf_.section_count() * sizeof(Elf64_Shdr));
  const size_t names = header.e_shstrndx == SHN_XINDEX ? elf_.section_header(0).sh_link : header.e_shstrndx;
  for (size_t index = 1; index < elf_.section_count(); ++index) {
    const Elf64_Shdr section = elf_.section_header(index);
    if (index == names || is_loader_table(section)) add(section.sh_offset, section.sh_size);
  }
  for (size_t index = 0; index < header.e_phnum; ++index) {
    const Elf64_Phdr segment = elf_.segment(index);
    if (segment.p_type == PT_DYNAMIC || segment.p_type == PT_INTERP) add(segment.p_offset, segment.p_filesz);
  }
  return spans;
}

uint64_t ElfOutline::moved(uint64_t offset) const {
  uint64_t removed = 0;
  for (const Span cut : cuts_) removed += std::clamp(offset, cut.begin, cut.end) - cut.begin;
  return offset - removed;
}

Elf64_Shdr ElfOutline::section_header(size_t index) const {
  Elf64_Shdr section = elf_.section_header(index);
  // The size of section 0 is a count.
  if (index > 0 && section.sh_type != SHT_NOBITS)
    section.sh_size = moved(section.sh_offset + section.sh_size) - moved(section.sh_offset);
  section.sh_offset = moved(section.sh_offset);
  return section;
}

std::vector<uint8_t> ElfOutline::bytes() const {
  const Bytes file = elf_.bytes();
  std::vector<uint8_t> outline;
  outline.reserve(moved(file.size()));
  const auto* const start = reinterpret_cast<const uint8_t*>(file.data());
  uint64_t at = 0;
  for (const Span cut : cuts_) {
    outline.insert(outline.end(), start + at, start + cut.begin);
    at = cut.end;
  }
  outline.insert(outline.end(), start + at, start + file.size());
  if (cuts_.empty()) return outline;

  const auto store = [&](uint64_t table, size_t index, const auto& record) {
    std::memcpy(outline.data() + moved(table + index * sizeof record), &record, sizeof record);
  };
  Elf64_Ehdr header = elf_.header();
  for (size_t index = 0; index < elf_.section_count(); ++index)
    store(header.e_shoff, index, section_header(index));
  for (size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment = elf_.segment(index);
    segment.p_filesz = moved(segment.p_offset + segment.p_filesz) - moved(segment.p_offset);
    segment.p_offset = moved(segment.p_offset);
    store(header.e_phoff, index, segment);
  }
  header.e_phoff = moved(header.e_phoff);
  header.e_shoff = moved(header.e_shoff);
  store(0, 0, header);
  return outline;
}

}  // namespace matrix::binary
