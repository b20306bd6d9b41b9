#include "core/binary/host/dynamic_section.hpp"

#include <cctype>
#include <set>

#include "core/binary/host/elf.hpp"
#include "core/system/mapped_file.hpp"

namespace matrix::binary {
namespace {

bool in_library_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || Bytes("_-+.%").find(c) != Bytes::npos;
}

}  // namespace

std::vector<std::string> library_names_in(const ElfFile& elf) {
  std::set<std::string> names;
  for (const auto& section : elf.sections()) {
    if (!section.name.starts_with(".rodata") && !section.name.starts_with(".lrodata")) continue;
    const Bytes data = section.bytes;
    for (size_t end = 0, at = 0; (at = find_bytes(data, ".so", end)) != Bytes::npos;) {
      size_t start = at;
      while (start > 0 && in_library_name(data[start - 1])) --start;
      for (end = at; end < data.size() && in_library_name(data[end]);) ++end;
      // A name within a sentence is part of a message. Binary data may come right before a string.
      const bool whole = data.substr(end).starts_with('\0') && (start == 0 || data[start - 1] != ' ');
      const Bytes word = data.substr(start, end - start);
      if (whole && word.find("lib") < at - start) names.emplace(word.substr(word.find("lib")));
    }
  }
  return {names.begin(), names.end()};
}

DynamicSection read_dynamic_section(const std::filesystem::path& file) {
  const MappedFile mapped(file);
  return naming_errors(file.string(), [&] {
    const ElfFile elf(mapped.bytes());
    DynamicSection dynamic{.named = library_names_in(elf)};
    for (const auto name : elf.dynamic_strings(DT_SONAME)) dynamic.soname = name;
    for (const auto name : elf.dynamic_strings(DT_NEEDED)) dynamic.needed.emplace_back(name);
    return dynamic;
  });
}

}  // namespace matrix::binary
