#include "package/prune/elf_layout.hpp"

namespace matrix::prune {

std::vector<Elf64_Phdr> program_headers(const binary::ElfFile& elf) {
  const Elf64_Ehdr& header = elf.header();
  if (header.e_phentsize != sizeof(Elf64_Phdr))
    throw InputError("it has no program headers of the usual size");
  const Bytes table =
      binary::slice(elf.bytes(), header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "the program headers");
  std::vector<Elf64_Phdr> segments;
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const Elf64_Phdr& segment = segments.emplace_back(binary::load<Elf64_Phdr>(table, at, "a segment"));
    if (segment.p_filesz > 0) binary::slice(elf.bytes(), segment.p_offset, segment.p_filesz, "a segment");
    if (segment.p_filesz == 0 && segment.p_offset > elf.bytes().size()) segments.back().p_offset = 0;
    if (segment.p_type == PT_LOAD && segment.p_memsz < segment.p_filesz)
      throw InputError("corrupt: a segment is longer in the file than in memory");
  }
  return segments;
}

bool is_program(const binary::ElfFile& elf) {
  for (const Elf64_Phdr& segment : program_headers(elf)) {
    if (segment.p_type == PT_INTERP) return true;
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = binary::load<Elf64_Dyn>(elf.bytes(), segment.p_offset + at, "a dynamic entry");
      if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0) return true;
    }
  }
  return elf.header().e_type == ET_EXEC;
}

std::optional<uint64_t> offset_of(uint64_t address, const std::vector<Elf64_Phdr>& segments) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
      return segment.p_offset + address - segment.p_vaddr;
  }
  return std::nullopt;
}

}  // namespace matrix::prune
