// GPU code that several linked files hold alike, as it is when one archive goes into each.
#pragma once

#include "core/binary/inventory.hpp"

namespace matrix::package {

struct SharedCode {
  std::vector<const binary::Inventory*> files;
  // Of every copy but one.
  uint64_t wasted_bytes = 0;
  // Each file holds the same GPU code, and no other.
  bool whole = false;
  // Every file is NVIDIA's own.
  bool among_vendor_files = false;
};

// The most wasteful first. Overlaps too slight to be a library are left out.
std::vector<SharedCode> find_shared_code(const std::vector<binary::Inventory>& binaries);

}  // namespace matrix::package
