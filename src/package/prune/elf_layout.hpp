// Where the parts of a linked ELF file lie.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "core/binary/host/elf.hpp"

namespace matrix::prune {

using binary::Bytes;

inline uint64_t round_down(uint64_t value, uint64_t step) {
  return value / step * step;
}

inline uint64_t round_up(uint64_t value, uint64_t step) {
  return round_down(value + step - 1, step);
}

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end > begin ? end - begin : 0; }
  bool holds(Range other) const { return begin <= other.begin && other.end <= end; }
  bool overlaps(Range other) const { return std::max(begin, other.begin) < std::min(end, other.end); }
};

inline Range range_of(const Elf64_Phdr& segment) {
  return {segment.p_offset, segment.p_offset + segment.p_filesz};
}

inline Range range_of(const Elf64_Shdr& section) {
  const bool stored = section.sh_type != SHT_NOBITS && section.sh_type != SHT_NULL;
  return {section.sh_offset, section.sh_offset + (stored ? section.sh_size : 0)};
}

template <typename Record>
std::string table_bytes(std::span<const Record> records) {
  return {reinterpret_cast<const char*>(records.data()), records.size_bytes()};
}

std::vector<Elf64_Phdr> program_headers(const binary::ElfFile& elf);
// The kernel loads it, and not only the dynamic loader.
bool is_program(const binary::ElfFile& elf);
// Where the file holds the byte at this address.
std::optional<uint64_t> offset_of(uint64_t address, const std::vector<Elf64_Phdr>& segments);

}  // namespace matrix::prune
