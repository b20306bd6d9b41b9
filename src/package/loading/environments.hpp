// An image or a folder may hold several installations, whose libraries never meet in one process.
#pragma once

#include <functional>

#include "core/binary/packages/package.hpp"

namespace matrix::package {

using Environment = std::vector<std::reference_wrapper<const binary::Inventory>>;

// The package's binaries by the conda or Python environment, the toolkit or the cached package that they lie
// in. All others make one environment, with what the system's own pip installed.
std::vector<Environment> environments_of(const binary::Package& package);

}  // namespace matrix::package
