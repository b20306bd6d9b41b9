// A cell uses only its own toolkit. Others are hidden from its build, and what the build made is checked.
#pragma once

#include "core/results/built_cell.hpp"
#include "matrix/builder/toolchain.hpp"

namespace matrix::builder {

// What a build on the host gets of the user's shell: what finds its tools, without any other toolkit.
Variables host_variables(const provision::Tree& cuda);

// These throw InputError, which names the file. The first reads what CMake, Ninja and the compiler recorded.
void check_build_records(const fs::path& work, fs::file_time_type started, const provision::CellTrees& trees,
                         const fs::path& store);
void check_binaries(const std::vector<ShippedPath>& own, const provision::CellTrees& trees,
                    const fs::path& store);

// NVIDIA's libraries that the cell's own binaries need, and that are in neither of its sizes.
std::vector<Problem> uncounted_libraries(const BuiltCell& built);

}  // namespace matrix::builder
