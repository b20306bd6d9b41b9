// Windows DLLs and programs.
#pragma once

#include <string>
#include <vector>

#include "core/binary/bytes.hpp"

namespace matrix::binary {

struct PeSection {
  // At most eight characters, so nvcc's is ".nv_fatb".
  std::string name;
  uint64_t offset = 0;
  Bytes bytes;
};

struct PeFile {
  bool is_library = false;
  // "x86-64" or "aarch64".
  std::string machine;
  std::vector<PeSection> sections;
  // The DLLs without which it does not load. Those that it loads on first use are not among them.
  std::vector<std::string> imports;
};

// For x86-64 or ARM64, as is every Windows platform of CUDA. It takes the file's first 4 kB.
bool is_pe64(Bytes start);

// LIEF takes a copy of the sections.
PeFile read_pe(Bytes bytes);

}  // namespace matrix::binary
