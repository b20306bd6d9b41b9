#pragma once

#include "core/binary/kernel_table.hpp"
#include "package/diff/diff.hpp"

namespace matrix::package {

// Puts every byte of each side under one cause. The largest change comes first.
std::vector<SizeChange> size_by_cause(const binary::Package& reference,
                                      const binary::KernelTable& reference_kernels,
                                      const binary::Package& candidate,
                                      const binary::KernelTable& candidate_kernels);

// The same by NVIDIA library, bundled or linked in, and for the rest by file.
std::vector<SizeChange> size_by_library(const binary::Package& reference, const binary::Package& candidate);

}  // namespace matrix::package
