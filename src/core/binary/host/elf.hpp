// A view of a 64-bit little-endian ELF file that copies nothing, for what LIEF is too heavy for: LIEF holds a
// private copy of the whole file, and a CUDA library is a gigabyte, or has tens of thousands of cubins.
// Types, flags and bindings are the constants of <elf.h>.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include <elf.h>

#include "core/binary/bytes.hpp"

namespace matrix::binary {

struct ElfSection {
  std::string_view name;
  uint32_t type = 0;
  uint64_t flags = 0;
  uint64_t address = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t link = 0;
  // Empty for a section that takes no room in the file.
  Bytes bytes;
};

struct ElfSymbol {
  std::string_view name;
  uint8_t binding = 0;
  uint8_t type = 0;
  // The visibility, and in a cubin the mark of a kernel.
  uint8_t other = 0;
  uint16_t section = 0;
  uint64_t value = 0;
  uint64_t size = 0;

  bool defined() const { return section != SHN_UNDEF; }
  bool local() const { return binding == STB_LOCAL; }
  bool weak() const { return binding == STB_WEAK; }
};

// for (const ElfSymbol& symbol : elf.symbols()) …
class ElfSymbols {
 public:
  struct Iterator {
    const ElfSymbols* symbols;
    size_t index;

    ElfSymbol operator*() const { return (*symbols)[index]; }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  ElfSymbols() = default;
  ElfSymbols(Bytes table, Bytes names) : table_(table), names_(names) {}

  size_t size() const { return table_.size() / sizeof(Elf64_Sym); }
  // Without the name, whose end takes time to find.
  Elf64_Sym record(size_t index) const {
    return load<Elf64_Sym>(table_, index * sizeof(Elf64_Sym), "a symbol");
  }
  // The string table from a record's name on: enough to test for a prefix.
  Bytes name_start(const Elf64_Sym& record) const {
    return names_.substr(std::min<size_t>(record.st_name, names_.size()));
  }
  ElfSymbol operator[](size_t index) const;

  // Entry 0 is a placeholder.
  Iterator begin() const { return {this, size() > 0 ? 1U : 0U}; }
  Iterator end() const { return {this, size()}; }

 private:
  Bytes table_;
  Bytes names_;
};

bool is_debug_section(std::string_view name);

bool is_elf(Bytes bytes);
bool is_elf_file(const std::filesystem::path& file);
// 64-bit and little-endian, as is every platform of CUDA 10.2 and later.
bool is_elf64(Bytes bytes);

class ElfFile {
 public:
  explicit ElfFile(Bytes bytes);

  const Elf64_Ehdr& header() const { return header_; }
  Bytes bytes() const { return bytes_; }
  size_t section_count() const { return table_.size() / sizeof(Elf64_Shdr); }
  ElfSection section(size_t index) const;
  std::vector<ElfSection> sections() const;
  Elf64_Shdr section_header(size_t index) const;
  Elf64_Phdr segment(size_t index) const;

  // Each is empty if the file has no such table. A shared library's exports are among its dynamic symbols.
  ElfSymbols symbols() const { return symbols_of(SHT_SYMTAB); }
  ElfSymbols dynamic_symbols() const { return symbols_of(SHT_DYNSYM); }
  // The values of the dynamic entries with this tag, such as DT_NEEDED or DT_SONAME.
  std::vector<std::string_view> dynamic_strings(int64_t tag) const;

 private:
  Bytes content(const Elf64_Shdr& section) const;
  // A section of this type, and the string table that it names.
  std::pair<Bytes, Bytes> table_with_names(uint32_t type) const;
  // The dynamic entries and their strings as the loader finds them, which takes no section table.
  std::pair<Bytes, Bytes> dynamic_segment() const;
  ElfSymbols symbols_of(uint32_t type) const;

  Bytes bytes_;
  Elf64_Ehdr header_{};
  Bytes table_;
  Bytes section_names_;
};

}  // namespace matrix::binary
