// Imports a wheel that was just built, since a build can succeed and leave a symbol undefined.
#pragma once

#include "core/results/built_cell.hpp"
#include "matrix/builder/build_runner.hpp"

namespace matrix::builder {

// `unpacked` holds the wheel's files. Returns a finding for each module that fails, or could not be tried.
std::vector<Problem> import_wheel(BuildRunner& builder, const BuiltCell& built, const fs::path& unpacked);

}  // namespace matrix::builder
