// Kernel coverage of a built cell, one vendor library at a time. docs/coverage.md defines the categories.
#pragma once

#include <vector>

#include "core/gpu/arch.hpp"
#include "core/results/built_cell.hpp"
#include "core/results/coverage.hpp"

namespace matrix::link {

struct LibraryMeasure {
  LibraryCoverage coverage;
  std::vector<LostKernels> lost_kernels;
};

// Whether the cell ships a copy that was linked anew from the archives, in place of the vendor's.
bool is_relinked(const LinkedLibrary& library, const BuiltCell& cell);

// For a statically linked library only the payload's own copy counts, even if a shared copy ships too.
// `gpus` are those that mode `minimal` was given: what it left out for other GPUs is pruned, not lost.
LibraryMeasure measure_library(const LinkedLibrary& library, const BuiltCell& cell,
                               const std::vector<Arch>& gpus = {});

// Whether any of the library's archives went into the binary: one of their kernels or their symbols shows it.
// A stripped binary cannot show a library that has no kernels, and is taken to hold it.
bool holds_part_of(const std::filesystem::path& binary, const LinkedLibrary& library);

Coverage combine(std::vector<LibraryMeasure> measures);

}  // namespace matrix::link
