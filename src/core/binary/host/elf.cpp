#include "core/binary/host/elf.hpp"

#include "core/system/files.hpp"

namespace matrix::binary {
namespace {

std::vector<uint64_t> dynamic_values(Bytes table, int64_t tag) {
  std::vector<uint64_t> values;
  for (size_t offset = 0; holds_range(table, offset, sizeof(Elf64_Dyn)); offset += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(table, offset, "a dynamic entry");
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == tag) values.push_back(entry.d_un.d_val);
  }
  return values;
}

}  // namespace

ElfSymbol ElfSymbols::operator[](size_t index) const {
  const Elf64_Sym symbol = record(index);
  return {.name = string_at(names_, symbol.st_name),
          .binding = static_cast<uint8_t>(ELF64_ST_BIND(symbol.st_info)),
          .type = static_cast<uint8_t>(ELF64_ST_TYPE(symbol.st_info)),
          .other = symbol.st_other,
          .section = symbol.st_shndx,
          .value = symbol.st_value,
          .size = symbol.st_size};
}

bool is_debug_section(std::string_view name) {
  return name.starts_with(".debug") || name.starts_with(".zdebug") || name.starts_with(".rela.debug");
}

bool is_elf(Bytes bytes) {
  return bytes.starts_with(ELFMAG);
}

bool is_elf_file(const fs::path& file) {
  return is_elf(read_file(file, SELFMAG));
}

bool is_elf64(Bytes bytes) {
  return is_elf(bytes) && bytes.size() > EI_DATA && bytes[EI_CLASS] == ELFCLASS64 &&
         bytes[EI_DATA] == ELFDATA2LSB;
}

ElfFile::ElfFile(Bytes bytes) : bytes_(bytes) {
  if (!is_elf(bytes)) throw InputError("not an ELF file");
  header_ = load<Elf64_Ehdr>(bytes, 0, "the ELF header");
  if (!is_elf64(bytes)) throw InputError("not a 64-bit little-endian ELF file");
  if (header_.e_shoff == 0) {
    // With no section table at its end, only the segments can show that the file is cut short.
    for (size_t index = 0; index < header_.e_phnum; ++index) {
      slice(bytes, segment(index).p_offset, segment(index).p_filesz, "a segment");
    }
    return;
  }
  if (header_.e_shentsize != sizeof(Elf64_Shdr)) {
    throw InputError("corrupt: its section headers claim {} bytes each", header_.e_shentsize);
  }
  // Numbers too large for the ELF header stand in section 0.
  const auto first = load<Elf64_Shdr>(bytes, header_.e_shoff, "the section table");
  const uint64_t count = header_.e_shnum != 0 ? header_.e_shnum : std::min(first.sh_size, bytes.size());
  table_ = slice(bytes, header_.e_shoff, count * sizeof(Elf64_Shdr), "the section table");
  const uint32_t names = header_.e_shstrndx == SHN_XINDEX ? first.sh_link : header_.e_shstrndx;
  if (names != SHN_UNDEF) section_names_ = content(section_header(names));
}

Elf64_Shdr ElfFile::section_header(size_t index) const {
  return load<Elf64_Shdr>(table_, index * sizeof(Elf64_Shdr), "a section header");
}

Bytes ElfFile::content(const Elf64_Shdr& section) const {
  if (section.sh_type == SHT_NOBITS || section.sh_type == SHT_NULL || section.sh_size == 0) return {};
  return slice(bytes_, section.sh_offset, section.sh_size, "a section");
}

ElfSection ElfFile::section(size_t index) const {
  const Elf64_Shdr section = section_header(index);
  return {.name = section_names_.empty() ? "" : string_at(section_names_, section.sh_name),
          .type = section.sh_type,
          .flags = section.sh_flags,
          .address = section.sh_addr,
          .offset = section.sh_offset,
          .size = section.sh_size,
          .link = section.sh_link,
          .bytes = content(section)};
}

std::vector<ElfSection> ElfFile::sections() const {
  std::vector<ElfSection> all;
  all.reserve(section_count());
  for (size_t index = 0; index < section_count(); ++index) all.push_back(section(index));
  return all;
}

std::pair<Bytes, Bytes> ElfFile::table_with_names(uint32_t type) const {
  for (size_t index = 0; index < section_count(); ++index) {
    const Elf64_Shdr section = section_header(index);
    if (section.sh_type == type) return {content(section), content(section_header(section.sh_link))};
  }
  return {};
}

ElfSymbols ElfFile::symbols_of(uint32_t type) const {
  const auto [table, names] = table_with_names(type);
  return {table, names};
}

Elf64_Phdr ElfFile::segment(size_t index) const {
  return load<Elf64_Phdr>(bytes_, header_.e_phoff + index * sizeof(Elf64_Phdr), "a segment");
}

std::pair<Bytes, Bytes> ElfFile::dynamic_segment() const {
  Bytes table;
  for (size_t index = 0; index < header_.e_phnum; ++index) {
    const Elf64_Phdr part = segment(index);
    if (part.p_type == PT_DYNAMIC) table = slice(bytes_, part.p_offset, part.p_filesz, "a segment");
  }
  for (const uint64_t address : dynamic_values(table, DT_STRTAB)) {
    for (size_t index = 0; index < header_.e_phnum; ++index) {
      const Elf64_Phdr part = segment(index);
      if (part.p_type != PT_LOAD || address < part.p_vaddr || address - part.p_vaddr >= part.p_filesz)
        continue;
      return {table, slice(bytes_, part.p_offset, part.p_filesz, "a segment").substr(address - part.p_vaddr)};
    }
  }
  return {table, {}};
}

std::vector<std::string_view> ElfFile::dynamic_strings(int64_t tag) const {
  const auto [table, names] = section_count() > 0 ? table_with_names(SHT_DYNAMIC) : dynamic_segment();
  std::vector<std::string_view> values;
  for (const uint64_t offset : dynamic_values(table, tag)) values.push_back(string_at(names, offset));
  return values;
}

}  // namespace matrix::binary
