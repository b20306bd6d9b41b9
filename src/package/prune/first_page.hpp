// What follows the ELF header in a file's first page, and could make way for a longer table of segments.
#pragma once

#include <map>

#include "package/prune/elf_layout.hpp"

namespace matrix::prune {

// The kernel puts this much of each mapped ELF file into a core dump, so the build ID must lie within it.
inline constexpr uint64_t dumped_bytes = 4096;

class FirstPage {
 public:
  FirstPage(const binary::ElfFile& elf, const std::vector<Elf64_Phdr>& segments, uint64_t page);

  // Before this offset lie only the headers, the notes and the loader's tables. 0 if the page is not mapped.
  uint64_t limit() const { return limit_; }
  // The interpreter's name and the notes. Segments point to them, so they can move as one block.
  Range notes() const { return notes_; }
  // The indices of the loader's tables that start before this offset. Only the dynamic section points to
  // them.
  std::vector<size_t> tables_before(uint64_t offset) const;
  // The offset in the file of the dynamic entry's value that points to such a table.
  uint64_t pointer_to(size_t table) const { return pointers_.at(table); }

 private:
  const binary::ElfFile& elf_;
  uint64_t limit_ = 0;
  Range notes_;
  std::map<size_t, uint64_t> pointers_;
};

}  // namespace matrix::prune
