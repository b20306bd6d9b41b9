// A linked ELF file less its code and data, for a parser that would hold several copies of those.
#pragma once

#include <vector>

#include "core/binary/host/elf.hpp"

namespace matrix::binary {

// It has the file's headers and the loader's tables. Addresses stay as they are; offsets and sizes in the
// file shrink by what was cut. A segment loses only its end, so an address still leads to the same table.
class ElfOutline {
 public:
  // `elf` must outlive it.
  explicit ElfOutline(const ElfFile& elf);

  Elf64_Shdr section_header(size_t index) const;
  std::vector<uint8_t> bytes() const;

 private:
  struct Span {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  std::vector<Span> tables() const;
  uint64_t moved(uint64_t offset) const;

  const ElfFile& elf_;
  // In the file's order.
  std::vector<Span> cuts_;
};

}  // namespace matrix::binary
