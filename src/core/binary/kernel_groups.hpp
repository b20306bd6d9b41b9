// Sorts a binary's kernels by their forms, and tells its own from those of the NVIDIA libraries that it links
// in.
#pragma once

#include "core/binary/inventory.hpp"
#include "core/results/size.hpp"

namespace matrix::binary {

// Needs Depth::kernels. Beside fatbins, bare cubins do not count (see Inventory::kernel_forms). If `lists` is
// given, it gets the names of the file's own kernels.
std::vector<KernelGroup> kernel_groups(const Inventory& binary, KernelLists* lists = nullptr);

}  // namespace matrix::binary
