#include "core/binary/host/elf_cross_check.hpp"

#include <algorithm>
#include <optional>

#include <LIEF/BinaryStream/VectorStream.hpp>
#include <LIEF/ELF/Binary.hpp>
#include <LIEF/ELF/DynamicEntryLibrary.hpp>
#include <LIEF/ELF/DynamicSharedObject.hpp>
#include <LIEF/ELF/Parser.hpp>
#include <LIEF/ELF/Section.hpp>
#include <LIEF/ELF/Symbol.hpp>
#include <LIEF/logging.hpp>

#include "core/binary/host/elf_outline.hpp"

namespace matrix::binary {
namespace {

// What one reader found, a line for each item.
struct ElfReading {
  std::vector<std::string> sections;
  std::vector<std::string> symbols;
  std::vector<std::string> needed;
  std::vector<std::string> soname;

  void add_section(std::string_view name, uint64_t address, uint64_t offset, uint64_t size) {
    sections.push_back(fmt::format("'{}' (address {:#x}, offset {}, {} bytes)", name, address, offset, size));
  }
  void add_symbol(std::string_view name, uint64_t value, uint64_t size, uint64_t section) {
    symbols.push_back(fmt::format("'{}' (value {:#x}, {} bytes, section {})", name, value, size, section));
  }
};

ElfReading own_reading(const ElfFile& elf, const ElfOutline& outline) {
  ElfReading reading;
  for (size_t index = 0; index < elf.section_count(); ++index) {
    const Elf64_Shdr section = outline.section_header(index);
    reading.add_section(elf.section(index).name, section.sh_addr, section.sh_offset, section.sh_size);
  }
  for (const ElfSymbol& symbol : elf.dynamic_symbols())
    reading.add_symbol(symbol.name, symbol.value, symbol.size, symbol.section);
  for (const auto name : elf.dynamic_strings(DT_NEEDED)) reading.needed.emplace_back(name);
  for (const auto name : elf.dynamic_strings(DT_SONAME)) reading.soname.emplace_back(name);
  return reading;
}

std::optional<ElfReading> lief_reading(const ElfFile& elf, const ElfOutline& outline) {
  using Config = LIEF::ELF::ParserConfig;
  LIEF::logging::disable();
  // cuDNN 8.0.5 has 628 MB of relocations, and LIEF's own choice would count the symbols by those.
  const Config config{
      .parse_relocations = false,
      .parse_symtab_symbols = false,
      .parse_symbol_versions = false,
      .parse_notes = false,
      .parse_overlay = false,
      .count_mtd = elf.section_count() > 0 ? Config::DYNSYM_COUNT::SECTION : Config::DYNSYM_COUNT::HASH};
  const auto file = LIEF::ELF::Parser::parse(std::make_unique<LIEF::VectorStream>(outline.bytes()), config);
  if (!file) return std::nullopt;
  ElfReading reading;
  for (const LIEF::ELF::Section& section : file->sections())
    reading.add_section(section.name(), section.virtual_address(), section.file_offset(), section.size());
  for (const LIEF::ELF::Symbol& symbol : file->dynamic_symbols())
    reading.add_symbol(symbol.name(), symbol.value(), symbol.size(), symbol.shndx());
  // Entry 0 is a placeholder, which ElfFile passes over.
  if (!reading.symbols.empty()) reading.symbols.erase(reading.symbols.begin());
  for (const LIEF::ELF::DynamicEntry& entry : file->dynamic_entries()) {
    if (const auto* library = entry.cast<LIEF::ELF::DynamicEntryLibrary>())
      reading.needed.push_back(library->name());
    if (const auto* self = entry.cast<LIEF::ELF::DynamicSharedObject>())
      reading.soname.push_back(self->name());
  }
  return reading;
}

}  // namespace

std::vector<std::string> cross_check_elf(Bytes bytes) {
  const ElfFile elf(bytes);
  const ElfOutline outline(elf);
  const ElfReading ours = own_reading(elf, outline);
  const std::optional<ElfReading> theirs = lief_reading(elf, outline);
  if (!theirs) return {"LIEF cannot read the file."};
  std::vector<std::string> differences;
  const auto compare = [&](std::string_view what, const std::vector<std::string>& own,
                           const std::vector<std::string>& other) {
    const auto [left, right] = std::ranges::mismatch(own, other);
    if (left == own.end() && right == other.end()) return;
    differences.push_back(fmt::format("{}: matrix reads {} where LIEF reads {}.", what,
                                      left == own.end() ? "nothing" : *left,
                                      right == other.end() ? "nothing" : *right));
  };
  compare("Sections", ours.sections, theirs->sections);
  compare("Dynamic symbols", ours.symbols, theirs->symbols);
  compare("Needed libraries", ours.needed, theirs->needed);
  compare("Soname", ours.soname, theirs->soname);
  return differences;
}

}  // namespace matrix::binary
