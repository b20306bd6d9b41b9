#pragma once

#include "core/binary/packages/package.hpp"
#include "package/limits/package_limits.hpp"

namespace matrix::package {

// Whether a package grew too much or serves fewer GPUs, by the same check as a cell.
std::vector<Problem> check_release(const binary::Package& reference, const binary::Package& candidate,
                                   const PackageLimits& limits);

}  // namespace matrix::package
