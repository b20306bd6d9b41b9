#include "core/binary/device/device_code.hpp"

#include <algorithm>

#include "core/binary/device/kernel_name.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::binary {
namespace {

constexpr uint8_t kernel_mark = 0x10;
constexpr std::string_view blanks = " \t\r\n";

// In one image. All of cuDNN 8, for every SM, has fewer.
constexpr size_t max_kernels = 200'000;

void add_kernel(std::vector<Kernel>& kernels, std::string_view symbol, uint64_t code_bytes) {
  if (kernels.size() == max_kernels)
    throw InputError("it has more than the limit of {} kernels", max_kernels);
  kernels.push_back({.name = normalise_kernel_name(symbol), .code_bytes = code_bytes});
  if (kernels.back().name != symbol) kernels.back().original_name = symbol;
}

// Whether the `.entry` at this offset defines a kernel: not a declaration, a comment or part of a word.
bool defines_kernel(Bytes ptx, size_t offset) {
  constexpr size_t longest_lead = 200;
  Bytes lead = ptx.substr(offset - std::min(offset, longest_lead), std::min(offset, longest_lead));
  lead.remove_prefix(lead.rfind('\n') + 1);
  if (!lead.empty() && blanks.find(lead.back()) == Bytes::npos) return false;
  return lead.find("//") == Bytes::npos && lead.find(".extern") == Bytes::npos;
}

// The word after a directive that starts a line.
Bytes ptx_directive(Bytes ptx, const std::string& directive) {
  const size_t at = ptx.starts_with(directive) ? 0 : find_bytes(ptx, "\n" + directive);
  if (at == Bytes::npos) return {};
  const Bytes rest = trim(ptx.substr(at, 64)).substr(directive.size());
  return trim(rest).substr(0, trim(rest).find_first_of(", \t\r\n"));
}

int tenths(const Version& version) {
  return std::min(version.part(0), 99) * 10 + std::min(version.part(1), 9);
}

}  // namespace

bool is_cubin(const ElfFile& elf) {
  return elf.header().e_machine == EM_CUDA;
}

bool has_tool_note(const Elf64_Ehdr& header) {
  return header.e_ident[EI_ABIVERSION] >= 8;
}

Arch cubin_arch(const Elf64_Ehdr& header, Bytes notes) {
  // The flags were rearranged in the same version of the ABI.
  const bool rearranged = has_tool_note(header);
  const auto sm = static_cast<int>((rearranged ? header.e_flags >> 8 : header.e_flags) & 0xff);
  if ((header.e_flags & (rearranged ? 0x8U : 0x800U)) != 0) return {sm, 'a'};
  // CUDA 13 marks no suffix in the header, but records the options of the tool that made the cubin.
  for (const char suffix : {'a', 'f'}) {
    if (find_bytes(notes, "-arch " + Arch{sm, suffix}.name()) != Bytes::npos) return {sm, suffix};
  }
  return {sm};
}

Arch cubin_arch(const ElfFile& cubin) {
  const std::vector<ElfSection> sections = cubin.sections();
  const auto note = std::ranges::find(sections, ".note.nv.tkinfo", &ElfSection::name);
  return cubin_arch(cubin.header(), note == sections.end() ? Bytes() : note->bytes);
}

int cubin_toolkit(Bytes start) {
  if (!is_elf64(start) || start.size() < sizeof(Elf64_Ehdr)) return 0;
  const auto header = load<Elf64_Ehdr>(start, 0, "");
  if (!has_tool_note(header)) return header.e_version < 1000 ? static_cast<int>(header.e_version) : 0;
  // CUDA 12.8 and 12.9 use this ABI only from sm_100 on.
  const int oldest = cubin_arch(header, {}).sm < 100 ? 130 : 128;
  constexpr Bytes release = "tools, release ";
  const size_t at = find_bytes(start.substr(0, oldest == 130 ? 16 << 10 : 1 << 20), release);
  return at == Bytes::npos ? oldest : tenths(Version::of(start.substr(at + release.size(), 5)));
}

int ptx_version(Bytes ptx) {
  return tenths(Version::of(ptx_directive(ptx, ".version")));
}

Arch ptx_arch(Bytes ptx) {
  return architecture_named(ptx_directive(ptx, ".target")).value_or(Arch());
}

bool is_kernel(const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & kernel_mark) != 0 &&
         symbol.st_shndx != SHN_UNDEF;
}

std::vector<Kernel> cubin_kernels(Bytes cubin) {
  return kernels_among(ElfFile(cubin).symbols(), cubin.size());
}

std::vector<Kernel> kernels_among(const ElfSymbols& symbols, uint64_t cubin_bytes) {
  std::vector<Kernel> kernels;
  uint64_t name_bytes = 0;
  for (size_t index = 0; index < symbols.size(); ++index) {
    const Elf64_Sym record = symbols.record(index);
    if (!is_kernel(record)) continue;
    const std::string_view name = symbols[index].name;
    name_bytes += name.size();
    if (name_bytes > cubin_bytes) throw InputError("corrupt: its kernels' names overlap");
    add_kernel(kernels, name, std::min(record.st_size, cubin_bytes));
  }
  return kernels;
}

std::vector<Kernel> ptx_kernels(EntryUnpacker& unpacker) {
  constexpr Bytes directive = ".entry";
  std::vector<size_t> places;
  Bytes ptx = unpacker.more();
  for (size_t searched = 0; ptx.size() > searched; ptx = unpacker.more()) {
    size_t at = searched - std::min(searched, directive.size() - 1);
    for (; (at = find_bytes(ptx, directive, at)) != Bytes::npos; at += directive.size()) {
      if (places.size() == 10 * max_kernels)
        throw InputError("it has more than the limit of {} kernels", max_kernels);
      places.push_back(at);
    }
    searched = ptx.size();
  }
  if (find_bytes(ptx, ".version") == Bytes::npos) throw InputError("not PTX text: corrupt, or obfuscated");
  std::vector<Kernel> kernels;
  places.push_back(ptx.size());
  for (size_t index = 0; index + 1 < places.size(); ++index) {
    const size_t start = places[index];
    const Bytes text = ptx.substr(start, places[index + 1] - start);
    const size_t name = text.find_first_not_of(blanks, directive.size());
    if (name == Bytes::npos || name == directive.size() || !defines_kernel(ptx, start)) continue;
    // A forward declaration ends before any body opens.
    if (text.substr(0, text.find('{')).find(");") != Bytes::npos || text.find('{') == Bytes::npos) continue;
    add_kernel(kernels, text.substr(name, text.find_first_of("({ \t\r\n", name) - name), text.size());
  }
  return kernels;
}

}  // namespace matrix::binary
