// Binaries made up from a few lines, for what nvcc cannot be made to write. NVIDIA's own files are the check
// on these: see cuobjdump_test.cpp.
#pragma once

#include <lz4.h>
#include <zstd.h>

#include "core/binary/inventory.hpp"

namespace matrix::testing {

using namespace binary;

using Names = std::vector<std::string>;

template <typename Record>
std::string bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

template <typename Number>
std::string patched(std::string bytes, size_t offset, Number value) {
  return bytes.replace(offset, sizeof value, bytes_of(value));
}

inline void pad(std::string& bytes) {
  bytes.resize((bytes.size() + 7) / 8 * 8);
}

struct MadeSection {
  std::string name;
  std::string content;
  uint32_t type = SHT_PROGBITS;
  uint64_t address = 0;
};

struct MadeSymbol {
  std::string name;
  uint8_t other = 0;
  // Counts from 4: the tables of names and symbols come first.
  uint16_t section = 4;
  uint64_t size = 16;
};

struct MadeElf {
  uint16_t machine = EM_X86_64;
  uint16_t type = ET_DYN;
  std::vector<MadeSection> sections;
  std::vector<MadeSymbol> functions;
  uint32_t symbol_table = SHT_SYMTAB;
  bool table_first = false;

  // In the order of ptxas.
  std::string bytes() const {
    const std::string table_start("\0.shstrtab\0.strtab\0", 19);
    std::vector<MadeSection> all = {{".shstrtab", table_start, SHT_STRTAB},
                                    {".strtab", table_start, SHT_STRTAB},
                                    {".symtab", bytes_of(Elf64_Sym{}), symbol_table}};
    const auto add_name = [](MadeSection& table, const std::string& name) {
      table.content += name + '\0';
      return static_cast<uint32_t>(table.content.size() - name.size() - 1);
    };
    for (const auto& [name, other, section, size] : functions) {
      all[2].content += bytes_of(
          Elf64_Sym{add_name(all[1], name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), other, section, 0, size});
    }
    all.insert(all.end(), sections.begin(), sections.end());
    std::vector<Elf64_Shdr> table(all.size() + 1);
    for (size_t index = 1; index < all.size(); ++index)
      table[index + 1].sh_name = index == 1 ? 11 : add_name(all[0], all[index].name);
    table[1].sh_name = 1;

    const size_t table_bytes = table.size() * sizeof(Elf64_Shdr);
    std::string file(sizeof(Elf64_Ehdr) + (table_first ? table_bytes : 0), '\0');
    for (size_t index = 0; index < all.size(); ++index) {
      const MadeSection& section = all[index];
      if (section.type != SHT_STRTAB) pad(file);
      table[index + 1] = {table[index + 1].sh_name,
                          section.type,
                          index > 2 ? SHF_ALLOC : 0U,
                          section.address,
                          file.size(),
                          section.content.size(),
                          2};
      file += section.content;
    }
    const Elf64_Ehdr header{.e_ident = {0x7F, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                            .e_type = type,
                            .e_machine = machine,
                            .e_shoff = table_first ? sizeof(Elf64_Ehdr) : file.size(),
                            .e_shentsize = sizeof(Elf64_Shdr),
                            .e_shnum = static_cast<uint16_t>(table.size()),
                            .e_shstrndx = 1};
    file.replace(header.e_shoff, table_bytes, reinterpret_cast<const char*>(table.data()), table_bytes);
    return patched(file, 0, header);
  }
};

inline MadeElf cubin_of(const Names& kernels, size_t code_bytes = 64) {
  MadeElf cubin{.machine = EM_CUDA, .type = ET_EXEC, .sections = {{".debug_frame", std::string(24, '\xFF')}}};
  for (const auto& name : kernels) {
    cubin.sections.push_back({".text." + name, std::string(code_bytes, 'i')});
    cubin.functions.push_back({name, 0x10, static_cast<uint16_t>(3 + cubin.sections.size()), code_bytes});
  }
  return cubin;
}

// Offsets in an entry.
inline constexpr size_t unpacked_size_field = 0x38;
inline constexpr size_t entry_header_bytes = 0x40;

inline std::string entry_of(uint16_t kind, Arch arch, const std::string& image, Compression compression) {
  std::string payload = image;
  uint64_t flags = arch.suffix == 'a' ? 0x100000 : arch.suffix == 'f' ? 0x200000 : 0;
  if (compression != Compression::none) payload.resize(2 * image.size() + 100);
  if (compression == Compression::lz4) {
    payload.resize(LZ4_compress_default(image.data(), payload.data(), static_cast<int>(image.size()),
                                        static_cast<int>(payload.size())));
    flags |= 0x2000;
  } else if (compression == Compression::zstd) {
    payload.resize(ZSTD_compress(payload.data(), payload.size(), image.data(), image.size(), 1));
    flags |= 0x8000;
  }
  const uint64_t packed = payload.size();
  pad(payload);
  const std::array<uint64_t, 8> header = {kind | uint64_t{entry_header_bytes} << 32,
                                          payload.size(),
                                          packed,
                                          static_cast<uint64_t>(arch.sm) << 32,
                                          0,
                                          flags,
                                          0,
                                          image.size()};
  return bytes_of(header) + payload;
}

inline std::string sass(Arch arch, const Names& kernels, Compression compression = Compression::none) {
  return entry_of(2, arch, cubin_of(kernels).bytes(), compression);
}

inline std::string ptx(Arch arch, const Names& kernels, Compression compression = Compression::none) {
  std::string text = ".version 7.0\n";
  for (const auto& name : kernels) text += ".visible .entry " + name + "(\n.param .u64 p\n)\n{\nret;\n}\n";
  return entry_of(1, arch, text, compression);
}

inline std::string fatbin_of(const std::string& entries) {
  return std::string("\x50\xED\x55\xBA\x01\x00\x10\x00", 8) + bytes_of(uint64_t{entries.size()}) + entries;
}

inline MadeElf library_of(const std::string& entries) {
  return {.sections = {{".text", std::string(100, '\x90')}, {".nv_fatbin", fatbin_of(entries)}}};
}

inline Inventory inventory_of(const std::string& bytes, const std::string& name = "libapp.so",
                              Depth depth = Depth::kernels) {
  return read_inventory(bytes, name, depth);
}

// "sm_80 gemm" for each kernel, and "sm_80 ERROR" for each image that has one.
inline Names kernels_in(const Inventory& inventory) {
  Names lines;
  inventory.for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    const std::string form = image.sm_name() + (image.kind == CodeKind::ptx ? " ptx " : " ");
    for (const auto& kernel : image.kernels) lines.push_back(form + kernel.name);
    if (!image.error.empty()) lines.push_back(form + image.error);
  });
  return lines;
}

inline std::string mixed_entries() {
  return sass({75}, {"a", "b"}) + sass({90, 'a'}, {"a"}, Compression::lz4) +
         sass({100, 'f'}, {"c"}, Compression::zstd) + ptx({80}, {"d"}, Compression::zstd);
}

inline Names mixed_kernels() {
  return {"sm_75 a", "sm_75 b", "sm_90a a", "sm_100f c", "sm_80 ptx d"};
}

inline uint64_t section_bytes(const Inventory& inventory) {
  uint64_t sum = 0;
  for (const auto& [section, bytes] : inventory.bytes_by_section()) sum += bytes;
  return sum;
}

// With one section. Imports take the place of its content, each with one function by ordinal.
inline std::string dll_of(const std::string& section, std::string content,
                          const std::vector<std::string>& imports = {}) {
  constexpr uint32_t start = 0x200;
  constexpr uint32_t address = 0x1000;
  constexpr size_t record_bytes = 20;
  std::string dll =
      patched(std::string(start, '\0'), 0x3C, 0x40).replace(0, 2, "MZ").replace(0x40, 6, "PE\0\0\x64\x86", 6);
  // One section, an optional header of 240 bytes, the mark of a DLL, that of PE32+, and 16 directories.
  for (const auto& [offset, value] :
       {std::pair(0x46, 1), {0x54, 240}, {0x56, 0x2022}, {0x58, 0x20B}, {0xC4, 16}})
    dll = patched(dll, offset, static_cast<uint16_t>(value));
  dll = patched(dll, 0x78, std::array<uint32_t, 2>{address, start});
  if (!imports.empty()) {
    const auto table_bytes = static_cast<uint32_t>((imports.size() + 1) * record_bytes);
    const uint32_t functions = address + table_bytes;
    content = patched(std::string(table_bytes + 16, '\0'), table_bytes, uint64_t{1} << 63 | 1);
    for (size_t index = 0; index < imports.size(); ++index) {
      const auto name = static_cast<uint32_t>(address + content.size());
      content =
          patched(content, index * record_bytes, std::array<uint32_t, 5>{functions, 0, 0, name, functions});
      content += imports[index] + '\0';
    }
    dll = patched(dll, 0xD0, std::array<uint32_t, 2>{address, table_bytes});
  }
  const auto size = static_cast<uint32_t>(content.size());
  dll.replace(0x148, section.size(), section);
  return patched(dll, 0x150, std::array<uint32_t, 4>{size, address, size, start}) + content;
}

}  // namespace matrix::testing
