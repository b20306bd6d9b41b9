// Size, coverage and faults of a built cell. Cells share their large files, so each part is kept in the
// store.
#pragma once

#include "core/results/built_cell.hpp"
#include "core/results/results.hpp"
#include "core/system/store.hpp"
#include "matrix/plan/matrix_file.hpp"

namespace matrix::pipeline {

// `unpacked_bytes` are those of a project's artifacts, with each package unpacked. Returns the names of
// a project's own kernels, for `Results::kernel_lists`.
KernelLists measure_cell(Store& store, const BuiltCell& built, const plan::MatrixFile& matrix,
                         CellResult& result, uint64_t unpacked_bytes = 0);

}  // namespace matrix::pipeline
