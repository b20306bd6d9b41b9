// What the parts of a binary weigh in a wheel or another zip file.
#pragma once

#include <map>

#include "core/binary/device/fatbin.hpp"

namespace matrix::binary {

struct Weight {
  uint64_t bytes = 0;
  uint64_t deflated = 0;

  void add(const Weight& other) {
    bytes += other.bytes;
    deflated += other.deflated;
  }
};

struct Weights {
  std::map<CodeForm, Weight> code;
  Weight debug;
  Weight whole;
  // What zstd would take off the fatbin entries that do not use it. From a sample, in a large binary.
  Weight recompression;
};

// As by zlib's level 6. The block is at most a few megabytes.
uint64_t deflated_bytes(Bytes block);

struct WeighedObject {
  Bytes bytes;
  std::vector<const FatbinEntry*> entries;
  std::vector<Bytes> debug_sections;
};

// Deflates everything once, on all cores.
Weights weigh(const std::vector<WeighedObject>& objects);

}  // namespace matrix::binary
