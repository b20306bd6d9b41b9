// Cubins that lie in a file's data outside any fatbin: as they are, or each in a zstd frame. A third of
// cuBLASLt 13's kernels are stored so. Only these two public formats are looked for.
#pragma once

#include "core/binary/device/fatbin.hpp"

namespace matrix::binary {

// Whether a fatbin or such a cubin starts within so many of the first bytes. One quick pass.
bool may_hold_images(Bytes bytes, size_t within);

// Never throws: damage becomes an entry with an error. Entries do not overlap.
std::vector<FatbinEntry> find_bare_cubins(Bytes bytes);

}  // namespace matrix::binary
