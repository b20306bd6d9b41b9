#include "package/prune/first_page.hpp"

#include <set>

namespace matrix::prune {
namespace {

// From each table's address to the offset of the dynamic entry's value.
std::map<uint64_t, uint64_t> table_pointers(Bytes file, const std::vector<Elf64_Phdr>& segments) {
  constexpr int64_t packed_relocations = 36;
  constexpr std::array<int64_t, 10> tags = {DT_HASH,   DT_GNU_HASH,       DT_SYMTAB, DT_STRTAB,
                                            DT_VERSYM, DT_VERNEED,        DT_VERDEF, DT_RELA,
                                            DT_JMPREL, packed_relocations};
  std::map<uint64_t, uint64_t> pointers;
  std::set<uint64_t> shared;
  for (const Elf64_Phdr& segment : segments) {
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = binary::load<Elf64_Dyn>(file, segment.p_offset + at, "a dynamic entry");
      if (entry.d_tag == DT_NULL) break;
      if (std::ranges::count(tags, entry.d_tag) > 0 &&
          !pointers.emplace(entry.d_un.d_ptr, segment.p_offset + at + offsetof(Elf64_Dyn, d_un)).second)
        shared.insert(entry.d_un.d_ptr);
    }
  }
  for (const uint64_t address : shared) pointers.erase(address);
  return pointers;
}

}  // namespace

FirstPage::FirstPage(const binary::ElfFile& elf, const std::vector<Elf64_Phdr>& segments, uint64_t page)
    : elf_(elf) {
  const Elf64_Phdr& first = *std::ranges::find(segments, uint32_t{PT_LOAD}, &Elf64_Phdr::p_type);
  if (first.p_offset != 0) return;
  limit_ = std::min(page, first.p_filesz);
  const std::map<uint64_t, uint64_t> pointers = table_pointers(elf.bytes(), segments);
  std::vector<Range> notes;
  for (size_t index = 0; index < elf.section_count(); ++index) {
    const Elf64_Shdr section = elf.section_header(index);
    const Range range = range_of(section);
    if (range.size() == 0 || range.begin >= page) continue;
    if (section.sh_addralign <= 8 && range.end <= dumped_bytes &&
        (section.sh_type == SHT_NOTE || elf.section(index).name == ".interp")) {
      notes.push_back(range);
    } else if (pointers.contains(section.sh_addr) && section.sh_addralign <= 8 &&
               range_of(first).holds(range)) {
      pointers_[index] = pointers.at(section.sh_addr);
    } else {
      limit_ = std::min(limit_, range.begin);
    }
  }
  for (const Range note : notes) {
    if (note.begin >= limit_) continue;
    notes_ = {notes_.size() == 0 ? note.begin : std::min(notes_.begin, note.begin),
              std::max(notes_.end, note.end)};
  }
  for (const Elf64_Phdr& segment : segments) {
    if (&segment == &first || segment.p_type == PT_PHDR || segment.p_filesz == 0 ||
        notes_.holds(range_of(segment)))
      continue;
    limit_ = std::min(limit_, segment.p_offset);
  }
  if (limit_ < notes_.end) limit_ = 0;
}

std::vector<size_t> FirstPage::tables_before(uint64_t offset) const {
  std::vector<size_t> tables;
  for (const auto& [index, pointer] : pointers_) {
    if (elf_.section_header(index).sh_offset < offset) tables.push_back(index);
  }
  return tables;
}

}  // namespace matrix::prune
