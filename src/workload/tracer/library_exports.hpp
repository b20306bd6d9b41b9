// What a library's dynamic symbols are to those who use it. call_audit.cpp watches the symbols that a stub
// will later stand in for, so both go by this.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include <elf.h>

namespace matrix::tracer {

// In the folder that this names, `sizes` holds the size of each library to watch, as 8 bytes. Each watched
// file that a process maps gets a file there: one byte, which is 1 once it was called, and its real path.
inline constexpr const char* watch_variable = "MATRIX_WATCH";
inline constexpr const char* watched_sizes_file = "sizes";

enum class Export {
  none,
  function,
  data,
  // An inline function or a template's instance, of which its users mostly have their own copy.
  inlined,
  // A part of the C++ library. In a stub it would take the place of the real one.
  runtime
};

inline bool is_of_cpp_runtime(std::string_view name) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
  };
  if (!name.starts_with("_Z"))
    return starts_with_any(
        {"__cxa_", "__gxx_", "__gcc_", "_Unwind_", "__dynamic_cast", "__once_", "__atomic_"});
  name.remove_prefix(name.starts_with("_ZGTt") ? 5 : 2);
  if (starts_with_any({"nw", "na", "dl", "da"})) return true;
  if (starts_with_any({"Th", "Tv"})) name.remove_prefix(std::min(name.find('N'), name.size()));

  const bool of_type = starts_with_any({"TV", "TI", "TS", "TT", "TC", "GV"});
  if (of_type) name.remove_prefix(2);
  name.remove_prefix(std::min(name.find_first_not_of("ZNKVRPO"), name.size()));
  // One or two letters are a built-in type.
  return (of_type && name.size() <= 2 && name.find_first_of("0123456789") == std::string_view::npos) ||
         starts_with_any(
             {"St", "Sa", "Sb", "Ss", "Si", "So", "Sd", "9__gnu_cxx", "10__cxxabiv1", "11__gnu_debug"});
}

inline Export export_kind(const Elf64_Sym& symbol, std::string_view name) {
  const unsigned binding = ELF64_ST_BIND(symbol.st_info);
  const unsigned type = ELF64_ST_TYPE(symbol.st_info);
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || binding == STB_LOCAL) return Export::none;
  for (const std::string_view linkers : {"", "_init", "_fini", "_end", "_edata", "_etext", "__bss_start"}) {
    if (name == linkers) return Export::none;
  }
  if (is_of_cpp_runtime(name)) return Export::runtime;
  // NCCL's functions are weak, but have C names.
  if (binding != STB_GLOBAL && name.starts_with("_Z")) return Export::inlined;
  return type == STT_FUNC || type == STT_GNU_IFUNC ? Export::function : Export::data;
}

}  // namespace matrix::tracer
