// What the dynamic loader asks of a linked ELF file, and finds in it. A Windows file has only `needed`.
#pragma once

#include <string>
#include <vector>

#include "core/binary/host/elf.hpp"

namespace matrix::binary {

struct ImportedSymbol {
  std::string name;
  // The library that its version names, if it has one.
  std::string library;
};

struct Linkage {
  std::vector<std::string> needed;
  // DT_RUNPATH, or else DT_RPATH.
  std::vector<std::string> search_path;
  // See DynamicSection::named.
  std::vector<std::string> named;
  // Those that it cannot do without, and that have a version or a family. The C library's are left out.
  std::vector<ImportedSymbol> imports;
  // Sorted hashes of its symbols and their families: the names would take hundreds of megabytes in an image.
  std::vector<size_t> exports;

  bool defines(std::string_view symbol_or_family) const;
};

// What tells whose symbol it is: a C++ name's first namespace, or an NVIDIA library's prefix. Empty if
// nothing does.
std::string symbol_family(std::string_view symbol);

Linkage read_linkage(const ElfFile& elf);

}  // namespace matrix::binary
