// What a binary's host side tells: which NVIDIA libraries it is or has linked in, and how far it reaches.
#pragma once

#include <map>
#include <string>

#include "core/binary/host/elf.hpp"
#include "core/gpu/nvidia_libraries.hpp"

namespace matrix::binary {

// One NVIDIA library's traces in a binary.
struct VendorCode {
  // As much as the binary tells: "8.0.5", "9", or nothing.
  std::string version;
  // Its public functions that the binary exports, and one of them.
  uint64_t exports = 0;
  std::string example_export;
  // Of all its public functions, exported or not.
  uint64_t largest_function_bytes = 0;

  // A function of at most 64 bytes only jumps to the library.
  bool has_real_code() const { return largest_function_bytes > 64; }
};

struct HostCode {
  std::string soname;
  // The NVIDIA library that the file is a part of, such as "cuDNN". Empty for anyone else's file.
  std::string part_of;
  std::map<std::string, VendorCode> vendors;
  // The range of addresses that 32-bit relocations have to cover. 0 until the file is linked.
  uint64_t address_span = 0;
  // What `prune --workload` recorded; empty for any other file.
  std::string workload;

  // For an archive, which tells what its members do.
  void add(const HostCode& member);
  // Sets `part_of`, and takes the version from the name where the code did not give it.
  void add_file_name(std::string_view file_name);
};

// The library whose public function has this name, or null.
const NvidiaLibrary* vendor_of_function(std::string_view name);

HostCode read_host_code(const ElfFile& elf);

}  // namespace matrix::binary
