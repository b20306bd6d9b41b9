// NVIDIA's libraries hold no version string. The number is a constant in the code of functions such as
// cudnnGetVersion, so it is read from there: of the constants that the function loads or compares with, those
// that can be a version must all agree, or no version is given.
#include "core/binary/host/host_code.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/workload_record.hpp"
#include "core/gpu/library_name.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::binary {
namespace {

// Where the constant starts in an x86-64 `mov` or `cmp` with a 32-bit constant; 0 for any other instruction.
size_t x86_constant_offset(uint8_t opcode, uint8_t operands) {
  if ((opcode >= 0xB8 && opcode <= 0xBF) || opcode == 0x3D) return 1;
  const int operation = operands >> 3 & 7;
  if ((opcode != 0xC7 || operation != 0) && (opcode != 0x81 || operation != 7)) return 0;
  const int mode = operands >> 6;
  const int base = operands & 7;
  if (mode == 3) return 2;
  const size_t displacement = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
  return 2 + (base == 4 ? 1 : 0) + displacement;
}

std::vector<uint32_t> x86_constants(Bytes code) {
  std::vector<uint32_t> constants;
  for (size_t at = 0; at + 1 < code.size(); ++at) {
    // After a 64-bit `lea` or `mov` comes its operand byte: in `lea 0x1e1c(%rip),%rdi` that looks like `cmp`.
    const bool is_operand =
        at >= 2 && code[at - 2] == 0x48 && contains("\x8D\x8B\x89", code.substr(at - 1, 1));
    const size_t offset = is_operand ? 0 : x86_constant_offset(code[at], code[at + 1]);
    if (offset > 0 && holds_range(code, at + offset, 4))
      constants.push_back(load<uint32_t>(code, at + offset, ""));
  }
  return constants;
}

// `movz` sets a register's low 16 bits, and a later `movk` the next 16.
std::vector<uint32_t> aarch64_constants(Bytes code) {
  std::vector<uint32_t> constants;
  std::map<uint32_t, size_t> latest_by_register;
  for (size_t at = 0; holds_range(code, at, 4); at += 4) {
    const auto instruction = load<uint32_t>(code, at, "");
    const uint32_t operation = instruction & 0x7FE00000;
    const uint32_t bits = instruction >> 5 & 0xFFFF;
    const uint32_t target = instruction & 0x1F;
    if (operation == 0x52800000) {
      latest_by_register[target] = constants.size();
      constants.push_back(bits);
    } else if (operation == 0x72A00000 && latest_by_register.contains(target)) {
      constants[latest_by_register[target]] |= bits << 16;
    }
  }
  return constants;
}

std::string version_in(uint32_t number, const VersionReading& reading) {
  const auto [oldest, newest] = reading.majors;
  const uint32_t scale = number < reading.wide_from ? 1'000 : 10'000;
  const uint32_t major = number / scale;
  const uint32_t minor = number % scale / 100;
  const uint32_t patch = number % 100;
  if (major < oldest || major > newest || minor > 50 || patch > 9) return "";
  return fmt::format("{}.{}.{}", major, minor, patch);
}

bool tells_version(std::string_view function, const VersionReading& reading) {
  return std::ranges::any_of(reading.functions, [name = std::string(function)](const std::string& pattern) {
    return matches_glob(pattern, name);
  });
}

std::string version_from(const ElfFile& elf, const ElfSymbol& function, const VersionReading& reading) {
  constexpr uint64_t longest_function = 16'384;
  if (function.section >= elf.section_count()) return "";
  const ElfSection section = elf.section(function.section);
  const uint64_t offset = function.value - section.address;
  if (function.size > longest_function || !holds_range(section.bytes, offset, function.size)) return "";
  const Bytes code = section.bytes.substr(offset, function.size);
  std::vector<uint32_t> constants;
  if (elf.header().e_machine == EM_X86_64) constants = x86_constants(code);
  if (elf.header().e_machine == EM_AARCH64) constants = aarch64_constants(code);
  std::set<std::string> versions;
  for (const uint32_t constant : constants) versions.insert(version_in(constant, reading));
  versions.erase("");
  return versions.size() == 1 ? *versions.begin() : "";
}

void read_symbols(const ElfFile& elf, const ElfSymbols& symbols, bool exported, HostCode& host) {
  for (size_t index = 0; index < symbols.size(); ++index) {
    const Elf64_Sym record = symbols.record(index);
    if (ELF64_ST_TYPE(record.st_info) != STT_FUNC || record.st_shndx == SHN_UNDEF) continue;
    // Templates, mostly. Passing over them spares reading names scattered over as much as 100 MB.
    if (ELF64_ST_BIND(record.st_info) == STB_WEAK) continue;
    const NvidiaLibrary* const vendor = vendor_of_function(symbols.name_start(record));
    if (vendor == nullptr) continue;
    const ElfSymbol function = symbols[index];
    VendorCode& code = host.vendors[vendor->title];
    if (exported && !function.local() && (code.exports++ == 0 || function.name.ends_with("Create")))
      code.example_export = function.name;
    code.largest_function_bytes = std::max(code.largest_function_bytes, function.size);
    if (code.version.empty() && tells_version(function.name, vendor->version))
      code.version = version_from(elf, function, vendor->version);
  }
}

uint64_t address_span_of(const ElfFile& elf) {
  // -mcmodel=medium puts these out of reach on purpose.
  constexpr uint64_t large_section = 0x10000000;
  uint64_t low = std::numeric_limits<uint64_t>::max();
  uint64_t high = 0;
  for (const auto& section : elf.sections()) {
    if ((section.flags & SHF_ALLOC) == 0 || (section.flags & large_section) != 0) continue;
    // The loader's tables come first, and no relocation has to reach across them.
    const bool program = section.type == SHT_PROGBITS || section.type == SHT_NOBITS;
    if (!program || section.name == ".interp") continue;
    low = std::min(low, section.address);
    high = std::max(high, section.address + section.size);
  }
  return high > low ? high - low : 0;
}

// Small functions under a library's names, in a file that opens or links to that library, only pass the calls
// on or stand in for those that it lacks.
void forget_stubs(const ElfFile& elf, HostCode& host) {
  constexpr uint64_t largest_stub = 2048;
  std::optional<std::vector<std::string>> named;
  for (const auto& vendor : library_table().libraries) {
    const auto code = host.vendors.find(vendor.title);
    const std::string stem = "lib" + vendor.prefix;
    if (code == host.vendors.end() || (code->second.exports == 0 && elf.header().e_type == ET_REL) ||
        code->second.largest_function_bytes > largest_stub || host.soname.starts_with(stem))
      continue;
    if (!named) {
      named = library_names_in(elf);
      for (const auto name : elf.dynamic_strings(DT_NEEDED)) named->emplace_back(name);
    }
    if (std::ranges::count(*named, stem, library_stem) > 0) host.vendors.erase(code);
  }
}

}  // namespace

const NvidiaLibrary* vendor_of_function(std::string_view name) {
  for (const auto& vendor : library_table().libraries) {
    if (vendor.prefix.empty() || name.size() <= vendor.prefix.size() || !name.starts_with(vendor.prefix))
      continue;
    if (const char next = name[vendor.prefix.size()]; next >= 'A' && next <= 'Z') return &vendor;
  }
  return nullptr;
}

void HostCode::add(const HostCode& member) {
  for (const auto& [name, code] : member.vendors) {
    if (auto& version = vendors[name].version; version.empty()) version = code.version;
  }
}

void HostCode::add_file_name(std::string_view file_name) {
  file_name.remove_prefix(file_name.rfind('/') + 1);
  const std::string_view own_name = soname.empty() ? file_name : soname;
  for (const auto& vendor : library_table().libraries) {
    const std::string start = own_name.ends_with(".dll") ? vendor.prefix : "lib" + vendor.prefix;
    if (vendor.prefix.empty() || !own_name.starts_with(start)) continue;
    part_of = vendor.title;
    std::string& version = vendors[part_of].version;
    for (const std::string_view name : {file_name, own_name}) {
      const size_t at = name.find(".so.");
      const Version named = at == Bytes::npos ? Version() : Version::of(name.substr(at + 4));
      // A constant of another major version than the library's own name is no version at all.
      if (name == own_name && !Version::of(version).starts_with(named.first(1))) version.clear();
      if (version.empty()) version = named.first(3).text();
    }
  }
}

HostCode read_host_code(const ElfFile& elf) {
  HostCode host;
  for (const auto name : elf.dynamic_strings(DT_SONAME)) host.soname = name;
  read_symbols(elf, elf.dynamic_symbols(), true, host);
  read_symbols(elf, elf.symbols(), false, host);
  forget_stubs(elf, host);
  if (elf.header().e_type == ET_REL) return host;
  host.address_span = address_span_of(elf);
  for (const auto& section : elf.sections()) {
    if (section.name == workload_section) host.workload = section.bytes;
  }
  return host;
}

}  // namespace matrix::binary
