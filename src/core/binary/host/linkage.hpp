// What the dynamic loader asks of a linked ELF file, and finds in it. A Windows file has only `needed`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/binary/host/elf.hpp"

namespace matrix::binary {

struct VersionNeed {
  // "libc.so.6" and "GLIBC_2.34".
  std::string library;
  std::string version;
};

struct ImportedSymbol {
  std::string name;
  // Empty for a symbol without a version.
  VersionNeed need;
};

struct Linkage {
  std::vector<std::string> needed;
  // DT_RPATH, unless there is a DT_RUNPATH.
  std::vector<std::string> rpath;
  std::optional<std::vector<std::string>> runpath;
  // See DynamicSection::named.
  std::vector<std::string> named;
  std::vector<VersionNeed> version_needs;
  // The versions that it defines.
  std::vector<std::string> versions;
  // Whether its symbols have versions at all, be they only those of what it imports.
  bool has_version_table = false;
  bool executable_stack = false;
  // False if it has no section table, or is no ELF file. Then nothing is known of its symbols.
  bool has_symbols = false;
  // The symbols that it cannot do without, but for the C library's.
  std::vector<ImportedSymbol> imports;
  // Sorted hashes of its symbols, their families and their functions. The names would take hundreds of
  // megabytes in an image.
  std::vector<size_t> exports;

  // Whether glibc would bind the import to a symbol of this file.
  bool defines(const ImportedSymbol& symbol) const;
  bool has_family(const std::string& family) const;
  // Whether it has a C++ function of that symbol's name, with or without types of the C++11 ABI.
  bool has_function(std::string_view symbol, bool with_new_abi) const;
};

// What tells whose symbol it is: a C++ name's first namespace, or an NVIDIA library's prefix. Empty if
// nothing does.
std::string symbol_family(std::string_view symbol);
bool uses_new_string_abi(std::string_view symbol);

Linkage read_linkage(const ElfFile& elf);

}  // namespace matrix::binary
