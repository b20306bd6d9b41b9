// A stub has no relocations and needs no C library: its code makes four system calls. Each variable of the
// original becomes an indirect function, which the loader calls as soon as anything is bound to it, so that
// no program reads zeros in place of the real data.
#include "package/stubs/stub_writer.hpp"

#include <span>
#include <utility>

#include "core/binary/host/workload_record.hpp"
#include "core/text/strings.hpp"
#include "package/stubs/stub_code.hpp"
#include "workload/tracer/library_exports.hpp"

namespace matrix::stubs {
namespace {

using binary::Bytes;
using tracer::Export;

constexpr Bytes stub_section = ".matrix.stub";
// The largest page of either processor.
constexpr uint64_t segment_alignment = 0x10000;

enum SectionIndex : uint16_t { no_section, hash_index, symbols_index, strings_index, text_index };

template <typename Record>
void append_record(std::string& bytes, const Record& record) {
  bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
}

uint32_t sysv_hash(Bytes name) {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ ((hash & 0xF0000000) >> 24)) & 0x0FFFFFFF;
  }
  return hash;
}

uint32_t add_string(std::string& table, Bytes text) {
  const auto offset = static_cast<uint32_t>(table.size());
  table.append(text).push_back('\0');
  return offset;
}

class StubBuilder {
 public:
  StubBuilder(const binary::ElfFile& original, Trigger trigger) : original_(original), trigger_(trigger) {
    Bytes indices;
    for (const binary::ElfSection& section : original.sections()) {
      if (section.type == SHT_GNU_versym) indices = section.bytes;
      if (section.type == SHT_GNU_verdef) copy_versions(section);
    }
    copy_symbols(indices);
    for (const int64_t tag : {DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH}) {
      for (const Bytes text : original.dynamic_strings(tag)) add_dynamic(tag, add_string(strings_, text));
    }
  }

  std::string build(const std::string& before_name, const std::string& after_name,
                    const std::string& record) {
    const Text before{add_string(strings_, before_name), before_name.size()};
    const Text after{add_string(strings_, after_name), after_name.size()};
    file_.resize(sizeof(Elf64_Ehdr) + segment_count * sizeof(Elf64_Phdr));
    add_dynamic(DT_HASH,
                add(".hash", {.sh_type = SHT_HASH, .sh_link = symbols_index, .sh_entsize = 4}, hash_table()));
    const uint64_t symbols_at =
        add(".dynsym",
            {.sh_type = SHT_DYNSYM, .sh_link = strings_index, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
            std::string(symbols_.size() * sizeof(Elf64_Sym), '\0'));
    const uint64_t strings_at = add(".dynstr", {.sh_type = SHT_STRTAB}, strings_);
    const uint64_t load_entry = add_code(strings_at, before, after);
    std::memcpy(&file_[symbols_at], symbols_.data(), symbols_.size() * sizeof(Elf64_Sym));
    add_dynamic(DT_SYMTAB, symbols_at);
    add_dynamic(DT_SYMENT, sizeof(Elf64_Sym));
    add_dynamic(DT_STRTAB, strings_at);
    add_dynamic(DT_STRSZ, strings_.size());
    if (version_count_ > 0) {
      add_dynamic(DT_VERSYM,
                  add(".gnu.version", {.sh_type = SHT_GNU_versym, .sh_link = symbols_index, .sh_entsize = 2},
                      indices_));
      add_dynamic(
          DT_VERDEF,
          add(".gnu.version_d",
              {.sh_type = SHT_GNU_verdef, .sh_link = strings_index, .sh_info = version_count_}, versions_));
      add_dynamic(DT_VERDEFNUM, version_count_);
    }
    if (trigger_ == Trigger::load) {
      add_dynamic(DT_INIT, load_entry);
      add_dynamic(DT_FLAGS_1, DF_1_INITFIRST);
    }
    add_dynamic(DT_NULL, 0);
    add(".dynamic",
        {.sh_type = SHT_DYNAMIC,
         .sh_flags = SHF_WRITE,
         .sh_link = strings_index,
         .sh_entsize = sizeof(Elf64_Dyn)},
        dynamic_);
    sections_.back().sh_addr += segment_alignment;
    write_segments(sections_.back());
    add_unmapped(stub_section, SHT_PROGBITS, trigger_ == Trigger::load ? "load" : "call");
    add_unmapped(binary::workload_section, SHT_PROGBITS, record);
    write_section_table();
    return std::move(file_);
  }

 private:
  static constexpr uint16_t segment_count = 4;

  void add_dynamic(int64_t tag, uint64_t value) { append_record(dynamic_, Elf64_Dyn{tag, {value}}); }

  void copy_versions(const binary::ElfSection& table) {
    const Bytes names = original_.section(table.link).bytes;
    for (uint64_t at = 0, step = 1; step != 0 && version_count_ <= table.size / sizeof(Elf64_Verdef);
         at += step) {
      auto version = binary::load<Elf64_Verdef>(table.bytes, at, "a version");
      const Bytes name = binary::string_at(
          names, binary::load<Elf64_Verdaux>(table.bytes, at + version.vd_aux, "a version").vda_name);
      step = version.vd_next;
      version.vd_cnt = 1;
      version.vd_aux = sizeof version;
      version.vd_next = step == 0 ? 0 : sizeof version + sizeof(Elf64_Verdaux);
      append_record(versions_, version);
      append_record(versions_, Elf64_Verdaux{add_string(strings_, name), 0});
      ++version_count_;
    }
  }

  // A stub that ends the program when it is loaded must let the loader get that far, so it has every symbol.
  void copy_symbols(Bytes indices) {
    const binary::ElfSymbols symbols = original_.dynamic_symbols();
    if (symbols.size() == 0) throw InputError("it has no table of symbols");
    for (size_t index = 1; index < symbols.size(); ++index) {
      const binary::ElfSymbol symbol = symbols[index];
      const Export kind = tracer::export_kind(symbols.record(index), symbol.name);
      if (kind == Export::none ||
          (trigger_ == Trigger::call && kind != Export::function && kind != Export::data))
        continue;
      const bool is_code = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
      symbols_.push_back({.st_name = add_string(strings_, symbol.name),
                          .st_info = static_cast<uint8_t>(ELF64_ST_INFO(symbol.weak() ? STB_WEAK : STB_GLOBAL,
                                                                        is_code ? STT_FUNC : STT_GNU_IFUNC)),
                          .st_shndx = text_index});
      append_record(indices_, indices.empty()
                                  ? uint16_t{1}
                                  : binary::load<uint16_t>(indices, 2 * index, "a symbol's version"));
    }
  }

  Bytes name_of_symbol(const Elf64_Sym& symbol) const { return binary::string_at(strings_, symbol.st_name); }

  std::string hash_table() const {
    const auto count = static_cast<uint32_t>(symbols_.size());
    const uint32_t buckets = count | 1;
    std::vector<uint32_t> words(2 + buckets + count);
    std::tie(words[0], words[1]) = std::pair(buckets, count);
    for (uint32_t index = 1; index < count; ++index)
      words[2 + buckets + index] =
          std::exchange(words[2 + sysv_hash(name_of_symbol(symbols_[index])) % buckets], index);
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t)};
  }

  // Gives each symbol its address, and returns that of the entry which names no symbol.
  uint64_t add_code(uint64_t strings_at, Text before, Text after) {
    pad();
    before.address += strings_at;
    after.address += strings_at;
    StubCode code(original_.header().e_machine, file_.size(), before, after);
    const uint64_t nameless = code.add_entry({strings_at, 0});
    for (Elf64_Sym& symbol : std::span(symbols_).subspan(1))
      symbol.st_value = trigger_ == Trigger::load
                            ? nameless
                            : code.add_entry({strings_at + symbol.st_name, name_of_symbol(symbol).size()});
    add(".text", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR}, code.bytes());
    return nameless;
  }

  void pad() { file_.resize((file_.size() + 7) / 8 * 8); }

  // Returns its offset, which is also its address.
  uint64_t add(Bytes name, Elf64_Shdr header, Bytes content) {
    pad();
    header.sh_name = add_string(section_names_, name);
    header.sh_flags |= SHF_ALLOC;
    header.sh_addr = header.sh_offset = file_.size();
    header.sh_size = content.size();
    header.sh_addralign = 8;
    sections_.push_back(header);
    file_ += content;
    return header.sh_offset;
  }

  void add_unmapped(Bytes name, uint32_t type, Bytes content) {
    add(name, {.sh_type = type}, content);
    sections_.back().sh_flags = sections_.back().sh_addr = 0;
  }

  void write_segments(const Elf64_Shdr& dynamic) {
    const auto over_dynamic = [&](uint32_t type, uint64_t alignment) {
      return Elf64_Phdr{type,
                        PF_R | PF_W,
                        dynamic.sh_offset,
                        dynamic.sh_addr,
                        dynamic.sh_addr,
                        dynamic.sh_size,
                        dynamic.sh_size,
                        alignment};
    };
    const std::array<Elf64_Phdr, segment_count> segments{
        Elf64_Phdr{PT_LOAD, PF_R | PF_X, 0, 0, 0, dynamic.sh_offset, dynamic.sh_offset, segment_alignment},
        over_dynamic(PT_LOAD, segment_alignment), over_dynamic(PT_DYNAMIC, 8),
        Elf64_Phdr{.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W, .p_align = 16}};
    std::memcpy(&file_[sizeof(Elf64_Ehdr)], segments.data(), sizeof segments);
  }

  void write_section_table() {
    constexpr Bytes own_name = ".shstrtab";
    add_unmapped(own_name, SHT_STRTAB, section_names_ + std::string(own_name) + '\0');
    pad();
    const Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT, ELFOSABI_GNU},
        .e_type = ET_DYN,
        .e_machine = original_.header().e_machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_shoff = file_.size(),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = segment_count,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<uint16_t>(sections_.size()),
        .e_shstrndx = static_cast<uint16_t>(sections_.size() - 1)};
    std::memcpy(file_.data(), &header, sizeof header);
    for (const Elf64_Shdr& section : sections_) append_record(file_, section);
  }

  const binary::ElfFile& original_;
  Trigger trigger_;
  // Each table starts with an empty entry.
  std::vector<Elf64_Sym> symbols_{1};
  std::vector<Elf64_Shdr> sections_{1};
  std::string strings_ = std::string(1, '\0');
  std::string section_names_ = std::string(1, '\0');
  std::string indices_ = std::string(2, '\0');
  std::string versions_;
  uint32_t version_count_ = 0;
  std::string dynamic_;
  std::string file_;
};

}  // namespace

bool is_stub(const binary::ElfFile& elf) {
  return std::ranges::count(elf.sections(), stub_section, &binary::ElfSection::name) > 0;
}

std::string write_stub(const Library& original, Trigger trigger, const std::string& record) {
  const std::string file_name = original.file_name();
  const std::string before = trigger == Trigger::load
                                 ? fmt::format(
                                       "matrix: the program loads {}, which was left out of this copy "
                                       "because its workload never did",
                                       file_name)
                                 : fmt::format(
                                       "matrix: {} was left out of this copy because its workload never "
                                       "called it, but the program needs ",
                                       file_name);
  const std::string package = original.package_name();
  const std::string after = fmt::format(
      ".\nTo get it back, run `matrix prune` on the original again with --keep {}, {}or add this program to "
      "the workload.\n",
      shell_quote(file_name),
      package.empty() ? "" : fmt::format("or --keep {} for its whole package, ", shell_quote(package)));
  return StubBuilder(original.elf, trigger).build(before, after, record);
}

}  // namespace matrix::stubs
