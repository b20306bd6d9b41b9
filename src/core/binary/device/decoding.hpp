// From fatbin entries to their kernels, on all cores and within a bound on memory.
#pragma once

#include "core/binary/inventory.hpp"

namespace matrix::binary {

struct DecodingJob {
  const FatbinEntry* entry;
  // Gets the fingerprint, and the kernels or the error.
  CodeImage* image;
};

void decode_images(std::vector<DecodingJob> jobs, Depth depth);

}  // namespace matrix::binary
