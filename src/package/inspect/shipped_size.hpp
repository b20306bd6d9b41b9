#pragma once

#include <cstdint>
#include <filesystem>

#include "core/results/built_cell.hpp"
#include "core/results/size.hpp"

namespace matrix::package {

// Measures all but deflated_bytes. For a project's own file, `kernel_names` gets the names of its kernels.
// Any other file is unpacked only far enough to find a kernel in each form.
ShippedFile measure_file(const ShippedPath& shipped, KernelLists* kernel_names = nullptr);

// What the file takes in a wheel, within 1% of zlib at level 6. Every byte is deflated, but blocks that this
// process has met before cost almost nothing. The same on any number of cores, and in any order of calls.
uint64_t deflated_size(const std::filesystem::path& file);

}  // namespace matrix::package
