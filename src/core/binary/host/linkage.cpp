#include "core/binary/host/linkage.hpp"

#include <algorithm>
#include <map>

#include <boost/container_hash/hash.hpp>

#include "core/binary/device/kernel_name.hpp"
#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/host_code.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

// In a symbol's version index: the definition is not the default one.
constexpr uint16_t hidden_version = 0x8000;

// What an entry of Linkage::exports stands for.
enum class ExportKey { any_version, versioned, family, old_abi_function, new_abi_function };

size_t key_of(ExportKey kind, size_t name_hash, Bytes version = {}) {
  boost::hash_combine(name_hash, static_cast<size_t>(kind));
  boost::hash_combine(name_hash, std::hash<Bytes>()(version));
  return name_hash;
}

size_t function_key(const std::vector<std::string_view>& scopes, bool with_new_abi) {
  size_t hash = 0;
  for (const Bytes scope : scopes) boost::hash_combine(hash, std::hash<Bytes>()(scope));
  return key_of(with_new_abi ? ExportKey::new_abi_function : ExportKey::old_abi_function, hash);
}

std::string family_of(std::string_view symbol, const std::vector<std::string_view>& scopes) {
  if (const NvidiaLibrary* const vendor = vendor_of_function(symbol)) return vendor->prefix + "::";
  return scopes.size() > 1 && !scopes[0].starts_with("__") ? std::string(scopes[0]) + "::" : "";
}

// By version index. The loader does without a weak one, so that is not among `linkage.version_needs`.
std::map<uint16_t, VersionNeed> read_version_needs(const ElfFile& elf, const ElfSection& table,
                                                   Linkage& linkage) {
  const Bytes names = elf.section(table.link).bytes;
  std::map<uint16_t, VersionNeed> needs;
  // A sound table has no more records than fit in it.
  size_t records_left = table.bytes.size() / sizeof(Elf64_Vernaux);
  for (uint64_t at = 0; records_left > 0;) {
    const auto file = load<Elf64_Verneed>(table.bytes, at, "a needed version");
    uint64_t entry = at + file.vn_aux;
    for (size_t left = file.vn_cnt; left > 0 && records_left > 0; --left, --records_left) {
      const auto need = load<Elf64_Vernaux>(table.bytes, entry, "a needed version");
      needs[need.vna_other] = {std::string(string_at(names, file.vn_file)),
                               std::string(string_at(names, need.vna_name))};
      if ((need.vna_flags & VER_FLG_WEAK) == 0) linkage.version_needs.push_back(needs[need.vna_other]);
      entry += need.vna_next;
    }
    if (file.vn_next == 0) break;
    at += file.vn_next;
  }
  return needs;
}

// By version index. The entry that stands for the file itself gives its symbols no version.
std::map<uint16_t, Bytes> read_versions(const ElfFile& elf, const ElfSection& table, Linkage& linkage) {
  const Bytes names = elf.section(table.link).bytes;
  std::map<uint16_t, Bytes> versions;
  for (uint64_t at = 0; linkage.versions.size() <= table.bytes.size() / sizeof(Elf64_Verdef);) {
    const auto version = load<Elf64_Verdef>(table.bytes, at, "a version");
    const Bytes name =
        string_at(names, load<Elf64_Verdaux>(table.bytes, at + version.vd_aux, "a version").vda_name);
    linkage.versions.emplace_back(name);
    if ((version.vd_flags & VER_FLG_BASE) == 0) versions[version.vd_ndx] = name;
    if (version.vd_next == 0) break;
    at += version.vd_next;
  }
  return versions;
}

// The loader looks up only the symbols that a relocation names, and linkers leave others behind.
std::vector<bool> relocated_symbols(const ElfFile& elf, const std::vector<ElfSection>& sections,
                                    size_t count) {
  std::map<int64_t, uint64_t> dynamic;
  for (const ElfSection& section : sections) {
    for (size_t at = 0; section.type == SHT_DYNAMIC && holds_range(section.bytes, at, sizeof(Elf64_Dyn));
         at += sizeof(Elf64_Dyn)) {
      const auto entry = load<Elf64_Dyn>(section.bytes, at, "a dynamic entry");
      dynamic.emplace(entry.d_tag, entry.d_un.d_val);
    }
  }
  std::vector<bool> used(count, elf.header().e_machine != EM_X86_64 && elf.header().e_machine != EM_AARCH64);
  for (const ElfSection& section : sections) {
    if (section.type != SHT_RELA || (section.flags & SHF_ALLOC) == 0) continue;
    // Those without a symbol come first, and may take hundreds of megabytes.
    const uint64_t first = section.address == dynamic[DT_RELA] ? dynamic[DT_RELACOUNT] : 0;
    for (uint64_t index = first; index < section.bytes.size() / sizeof(Elf64_Rela); ++index) {
      const size_t symbol =
          ELF64_R_SYM(load<Elf64_Rela>(section.bytes, index * sizeof(Elf64_Rela), "a relocation").r_info);
      if (symbol < count) used[symbol] = true;
    }
  }
  return used;
}

// As glibc's check_match() has it: an import without a version takes the oldest version, or the default one.
void add_export(const ElfSymbol& symbol, uint16_t version_index, Bytes version,
                std::vector<size_t>& exports) {
  const size_t hash = std::hash<Bytes>()(symbol.name);
  const bool hidden = (version_index & hidden_version) != 0;
  if (!hidden || (version_index & ~hidden_version) <= 2)
    exports.push_back(key_of(ExportKey::any_version, hash));
  if (!hidden || !version.empty()) exports.push_back(key_of(ExportKey::versioned, hash, version));
  // Any user of a library's headers has weak symbols in its namespace.
  if (symbol.binding != STB_GLOBAL) return;
  const std::vector<std::string_view> scopes = name_parts(symbol.name);
  if (const std::string family = family_of(symbol.name, scopes); !family.empty())
    exports.push_back(key_of(ExportKey::family, std::hash<Bytes>()(family)));
  if (symbol.name.starts_with("_Z"))
    exports.push_back(function_key(scopes, uses_new_string_abi(symbol.name)));
}

void read_dynamic_symbols(const ElfFile& elf, Linkage& linkage) {
  const std::vector<ElfSection> sections = elf.sections();
  Bytes indices;
  std::map<uint16_t, VersionNeed> needs;
  std::map<uint16_t, Bytes> versions;
  for (const ElfSection& section : sections) {
    if (section.type == SHT_GNU_versym) indices = section.bytes;
    if (section.type == SHT_GNU_verneed) needs = read_version_needs(elf, section, linkage);
    if (section.type == SHT_GNU_verdef) versions = read_versions(elf, section, linkage);
  }
  const ElfSymbols symbols = elf.dynamic_symbols();
  const std::vector<bool> used = relocated_symbols(elf, sections, symbols.size());
  linkage.has_symbols = symbols.size() > 0;
  linkage.has_version_table = !indices.empty();
  for (size_t index = 1; index < symbols.size(); ++index) {
    const ElfSymbol symbol = symbols[index];
    if (symbol.local()) continue;
    const uint16_t stored = indices.empty() ? 0 : load<uint16_t>(indices, 2 * index, "a symbol's version");
    const auto version = static_cast<uint16_t>(stored & ~hidden_version);
    if (symbol.defined()) {
      add_export(symbol, stored, versions[version], linkage.exports);
    } else if (!symbol.weak() && used[index] && !needs[version].version.starts_with("GLIBC_")) {
      linkage.imports.push_back({std::string(symbol.name), needs[version]});
    }
  }
  std::ranges::sort(linkage.exports);
  linkage.exports = {linkage.exports.begin(), std::unique(linkage.exports.begin(), linkage.exports.end())};
}

bool asks_for_executable_stack(const ElfFile& elf) {
  bool dynamic = false;
  for (size_t index = 0; index < elf.header().e_phnum; ++index) {
    const Elf64_Phdr segment = elf.segment(index);
    if (segment.p_type == PT_GNU_STACK) return (segment.p_flags & PF_X) != 0;
    dynamic = dynamic || segment.p_type == PT_DYNAMIC;
  }
  // On x86-64, a file that does not say asks for one.
  return dynamic && elf.header().e_machine == EM_X86_64;
}

}  // namespace

bool Linkage::defines(const ImportedSymbol& symbol) const {
  const size_t hash = std::hash<Bytes>()(symbol.name);
  if (symbol.need.version.empty())
    return std::ranges::binary_search(exports, key_of(ExportKey::any_version, hash));
  // A definition without a version serves for any.
  return std::ranges::binary_search(exports, key_of(ExportKey::versioned, hash, symbol.need.version)) ||
         std::ranges::binary_search(exports, key_of(ExportKey::versioned, hash));
}

bool Linkage::has_family(const std::string& family) const {
  return std::ranges::binary_search(exports, key_of(ExportKey::family, std::hash<Bytes>()(family)));
}

bool Linkage::has_function(std::string_view symbol, bool with_new_abi) const {
  return symbol.starts_with("_Z") &&
         std::ranges::binary_search(exports, function_key(name_parts(symbol), with_new_abi));
}

std::string symbol_family(std::string_view symbol) {
  return family_of(symbol, name_parts(symbol));
}

bool uses_new_string_abi(std::string_view symbol) {
  return contains(symbol, "7__cxx11") || contains(symbol, "B5cxx11");
}

Linkage read_linkage(const ElfFile& elf) {
  Linkage linkage{.named = library_names_in(elf), .executable_stack = asks_for_executable_stack(elf)};
  for (const auto name : elf.dynamic_strings(DT_NEEDED)) linkage.needed.emplace_back(name);
  for (const auto path : elf.dynamic_strings(DT_RUNPATH)) linkage.runpath = split(path, ':');
  for (const auto path : elf.dynamic_strings(DT_RPATH)) {
    if (!linkage.runpath) linkage.rpath = split(path, ':');
  }
  read_dynamic_symbols(elf, linkage);
  return linkage;
}

}  // namespace matrix::binary
