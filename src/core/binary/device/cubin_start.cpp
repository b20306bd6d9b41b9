// Unpacking is most of the work of listing kernels, and nine tenths of it is for instructions. The section
// table says where a cubin's symbols are. NVIDIA's assembled kernels have it first; ptxas and nvlink put it
// last, but always begin in the same way:
//
//   ELF header | section names | symbol names | symbols | everything else
//
// Both tables of names start with "\0.shstrtab\0", and may have zeros where names were struck out. The
// symbols start with a record of zeros, and reach at most to the first record whose name lies outside its
// table.
//
// NVIDIA does not promise this layout, nor zstd what it leaves of a block cut short, so the result is checked
// against a second source. Each function has a section ".text.NAME": every one of those must meet its symbol,
// and every kernel's symbol one of those.
#include "core/binary/device/cubin_start.hpp"

#include <algorithm>
#include <utility>

#include <boost/unordered/unordered_flat_map.hpp>

#include "core/binary/device/device_code.hpp"

namespace matrix::binary {
namespace {

constexpr size_t step_bytes = 256;
constexpr size_t latest_leading_table = 8192;
constexpr Bytes table_start{"\0.shstrtab\0", 11};

// The next place from `offset` on that `find` accepts, unpacking as little as it takes.
template <typename Find>
size_t seek(EntryUnpacker& cubin, size_t offset, const Find& find) {
  for (size_t known = 0;;) {
    const Bytes bytes = cubin.first(offset + step_bytes);
    if (const size_t found = find(bytes, offset); found != Bytes::npos) return found;
    if (bytes.size() == std::exchange(known, bytes.size())) throw InputError("it has another layout");
    offset = std::max(offset + table_start.size(), known) - table_start.size();
  }
}

size_t seek_bytes(EntryUnpacker& cubin, size_t offset, Bytes needle) {
  return seek(cubin, offset, [&](Bytes bytes, size_t from) { return find_bytes(bytes, needle, from); });
}

// Searched for without its zeros, which would match wherever names were struck out.
size_t next_table(EntryUnpacker& cubin, size_t offset) {
  for (;; ++offset) {
    offset = seek_bytes(cubin, offset + 1, table_start.substr(1, table_start.size() - 2)) - 1;
    if (cubin.first(offset + table_start.size()).substr(offset).starts_with(table_start)) return offset;
  }
}

size_t first_record_after(EntryUnpacker& cubin, size_t offset) {
  for (;;) {
    const size_t zeros = seek_bytes(cubin, offset, {"\0\0", 2});
    offset = seek(cubin, zeros, [](Bytes bytes, size_t from) { return bytes.find_first_not_of('\0', from); });
    const size_t second_record = offset / 8 * 8;
    // More names may follow the zeros, but they go on for longer without a zero than a record does.
    const bool text = cubin.first(offset + 8).substr(offset, 8).find('\0') == Bytes::npos;
    if (!text && second_record > zeros + sizeof(Elf64_Sym)) return second_record - sizeof(Elf64_Sym);
  }
}

Bytes records_at(EntryUnpacker& cubin, size_t offset, size_t name_bytes) {
  Bytes bytes;
  for (size_t end = offset;; end += sizeof(Elf64_Sym)) {
    if (!holds_range(bytes, end, sizeof(Elf64_Sym))) bytes = cubin.first(end + step_bytes);
    if (load<Elf64_Sym>(bytes, end, "a symbol").st_name >= name_bytes)
      return bytes.substr(offset, end - offset);
  }
}

bool sections_agree(Bytes section_names, const ElfSymbols& symbols) {
  constexpr Bytes code{"\0.text.", 7};
  boost::unordered_flat_map<Bytes, bool> met(symbols.size());
  for (size_t at = 0; (at = find_bytes(section_names, code, at)) != Bytes::npos;) {
    const Bytes name = string_at(section_names, at + code.size());
    met.emplace(name, false);
    at += code.size() + name.size();
  }
  size_t unmet = met.size();
  for (size_t index = 0; index < symbols.size(); ++index) {
    const Elf64_Sym record = symbols.record(index);
    if (ELF64_ST_TYPE(record.st_info) != STT_FUNC || record.st_shndx == SHN_UNDEF) continue;
    const auto section = met.find(symbols[index].name);
    if (section == met.end() && is_kernel(record)) return false;
    if (section != met.end() && !std::exchange(section->second, true)) --unmet;
  }
  return !met.empty() && unmet == 0;
}

std::optional<ElfSymbols> symbols_by_layout(EntryUnpacker& cubin) {
  constexpr size_t start = sizeof(Elf64_Ehdr);
  if (!cubin.first(step_bytes).substr(start).starts_with(table_start)) return std::nullopt;
  const size_t names = next_table(cubin, start + 1);
  const size_t records = first_record_after(cubin, names);
  const Bytes bytes = cubin.first(records);
  const ElfSymbols symbols(records_at(cubin, records, records - names), bytes.substr(names, records - names));
  return sections_agree(bytes.substr(start, names - start), symbols) ? std::optional(symbols) : std::nullopt;
}

std::optional<ElfSymbols> symbols_by_table(EntryUnpacker& cubin, const Elf64_Ehdr& header) {
  const auto range = [&](uint64_t offset, uint64_t size) {
    return slice(cubin.first(offset + size), offset, size, "a section");
  };
  const Bytes table = range(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto section = [&](size_t index) {
    return load<Elf64_Shdr>(table, index * sizeof(Elf64_Shdr), "a section");
  };
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr symbols = section(index);
    if (symbols.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr names = section(symbols.sh_link);
    const Elf64_Shdr section_names = section(header.e_shstrndx);
    const ElfSymbols found(range(symbols.sh_offset, symbols.sh_size), range(names.sh_offset, names.sh_size));
    if (sections_agree(range(section_names.sh_offset, section_names.sh_size), found)) return found;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ElfSymbols> symbols_at_start(EntryUnpacker& cubin) {
  try {
    const Bytes start = cubin.first(sizeof(Elf64_Ehdr));
    if (!is_elf64(start)) return std::nullopt;
    const auto header = load<Elf64_Ehdr>(start, 0, "the ELF header");
    const bool table_first = header.e_shoff != 0 && header.e_shoff < latest_leading_table;
    return table_first ? symbols_by_table(cubin, header) : symbols_by_layout(cubin);
  } catch (const InputError&) {
    // Reading the whole cubin tells damage from another layout, or from a frame that zstd cannot stream.
    return std::nullopt;
  }
}

}  // namespace matrix::binary
