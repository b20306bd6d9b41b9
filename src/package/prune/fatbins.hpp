// Finds the fatbins of a linked file that only the CUDA runtime reads.
#pragma once

#include "core/binary/inventory.hpp"

namespace matrix::prune {

using binary::Bytes;

// With -rdc, each source file gives a relocatable fatbin, and the device link makes one more of them all.
enum class FatbinRole { whole, relocatable, device_linked };

// One whose every entry is understood.
struct Fatbin {
  uint64_t offset = 0;
  Bytes bytes;
  std::vector<binary::FatbinEntry> entries;
  FatbinRole role = FatbinRole::whole;
};

struct FoundFatbins {
  // In the file's order.
  std::vector<Fatbin> fatbins;
  // The rest of the file's GPU code: what is not understood, and what lies among the host's own data.
  uint64_t unread_bytes = 0;
  uint64_t embedded_bytes = 0;
};

FoundFatbins find_fatbins(const binary::ElfFile& elf, const binary::Inventory& inventory);

}  // namespace matrix::prune
