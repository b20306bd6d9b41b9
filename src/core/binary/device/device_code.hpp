// The kernels in one cubin or one PTX text.
#pragma once

#include <string>
#include <vector>

#include "core/binary/device/unpacker.hpp"
#include "core/binary/host/elf.hpp"
#include "core/gpu/arch.hpp"

namespace matrix::binary {

struct Kernel {
  // Mangled, and the same from one build to the next: see normalise_kernel_name().
  std::string name;
  // What normalising replaced, or empty if it changed nothing.
  std::string original_name;
  // Of its instructions or its PTX text, unpacked.
  uint64_t code_bytes = 0;

  const std::string& symbol() const { return original_name.empty() ? name : original_name; }
};

bool is_cubin(const ElfFile& elf);
// For a cubin outside a fatbin, where no entry header says so.
Arch cubin_arch(const ElfFile& cubin);
// `notes` is any part of the cubin that holds its tool's note.
Arch cubin_arch(const Elf64_Ehdr& header, Bytes notes);
bool has_tool_note(const Elf64_Ehdr& header);

// The CUDA that made a cubin, as major * 10 + minor, from as much of its start as is at hand. From CUDA 12.8
// on only the major version is sure. 0 if it does not tell.
int cubin_toolkit(Bytes start);
// The ISA's, in the same form.
int ptx_version(Bytes ptx);
// What its `.target` names.
Arch ptx_arch(Bytes ptx);

// Not one that this cubin only launches, or takes the address of.
bool is_kernel(const Elf64_Sym& symbol);

std::vector<Kernel> cubin_kernels(Bytes cubin);
// For a table of symbols that was found some other way. `cubin_bytes` bounds what they can claim.
std::vector<Kernel> kernels_among(const ElfSymbols& symbols, uint64_t cubin_bytes);
std::vector<Kernel> ptx_kernels(EntryUnpacker& unpacker);

}  // namespace matrix::binary
