#include "core/binary/host/linkage.hpp"

#include <algorithm>
#include <map>

#include "core/binary/device/kernel_name.hpp"
#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/host_code.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

struct VersionNeed {
  std::string_view library;
  std::string_view version;
};

std::map<uint16_t, VersionNeed> version_needs(const ElfFile& elf, const ElfSection& table) {
  const Bytes names = elf.section(table.link).bytes;
  std::map<uint16_t, VersionNeed> needs;
  // A sound table has no more records than fit in it.
  size_t records_left = table.bytes.size() / sizeof(Elf64_Vernaux);
  for (uint64_t at = 0; records_left > 0;) {
    const auto file = load<Elf64_Verneed>(table.bytes, at, "a needed version");
    uint64_t entry = at + file.vn_aux;
    for (size_t left = file.vn_cnt; left > 0 && records_left > 0; --left, --records_left) {
      const auto need = load<Elf64_Vernaux>(table.bytes, entry, "a needed version");
      needs[need.vna_other] = {string_at(names, file.vn_file), string_at(names, need.vna_name)};
      entry += need.vna_next;
    }
    if (file.vn_next == 0) break;
    at += file.vn_next;
  }
  return needs;
}

}  // namespace

bool Linkage::defines(std::string_view symbol_or_family) const {
  return std::ranges::binary_search(exports, std::hash<Bytes>()(symbol_or_family));
}

std::string symbol_family(std::string_view symbol) {
  if (const NvidiaLibrary* const vendor = vendor_of_function(symbol)) return vendor->prefix + "::";
  const std::vector<std::string_view> scopes = name_parts(symbol);
  return scopes.size() > 1 && !scopes[0].starts_with("__") ? std::string(scopes[0]) + "::" : "";
}

Linkage read_linkage(const ElfFile& elf) {
  Linkage linkage{.named = library_names_in(elf)};
  for (const auto name : elf.dynamic_strings(DT_NEEDED)) linkage.needed.emplace_back(name);
  for (const int64_t tag : {DT_RPATH, DT_RUNPATH}) {
    for (const auto path : elf.dynamic_strings(tag)) linkage.search_path = split(path, ':');
  }
  Bytes versions;
  std::map<uint16_t, VersionNeed> needs;
  for (const auto& section : elf.sections()) {
    if (section.type == SHT_GNU_versym) versions = section.bytes;
    if (section.type == SHT_GNU_verneed) needs = version_needs(elf, section);
  }
  const ElfSymbols symbols = elf.dynamic_symbols();
  for (size_t index = 1; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols[index];
    if (symbol.local()) continue;
    const std::string family = symbol_family(symbol.name);
    if (symbol.defined()) {
      linkage.exports.push_back(std::hash<Bytes>()(symbol.name));
      // Any user of a library's headers has weak symbols in its namespace.
      if (!family.empty() && symbol.binding == STB_GLOBAL)
        linkage.exports.push_back(std::hash<Bytes>()(family));
    } else if (!symbol.weak()) {
      const auto version = versions.empty() ? 0 : load<uint16_t>(versions, 2 * index, "a symbol's version");
      const auto found = needs.find(static_cast<uint16_t>(version & 0x7FFF));
      const VersionNeed need = found == needs.end() ? VersionNeed() : found->second;
      if (need.version.starts_with("GLIBC_") || (need.library.empty() && family.empty())) continue;
      linkage.imports.push_back({std::string(symbol.name), std::string(need.library)});
    }
  }
  std::ranges::sort(linkage.exports);
  linkage.exports = {linkage.exports.begin(), std::unique(linkage.exports.begin(), linkage.exports.end())};
  return linkage;
}

}  // namespace matrix::binary
