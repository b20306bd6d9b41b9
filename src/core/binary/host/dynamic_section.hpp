#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/binary/host/elf.hpp"

namespace matrix::binary {

struct DynamicSection {
  std::string soname;
  std::vector<std::string> needed;
  // What it may dlopen: the library names in its read-only data, sorted, without any folder. Format strings
  // such as "libcudnn_graph.so.%d" stay as they are.
  std::vector<std::string> named;
};

std::vector<std::string> library_names_in(const ElfFile& elf);
DynamicSection read_dynamic_section(const std::filesystem::path& file);

}  // namespace matrix::binary
