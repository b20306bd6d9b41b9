// What a release changes beside its kernels: the files, the drivers and the findings.
#pragma once

#include "package/diff/diff.hpp"

namespace matrix::package {

// Fills in those parts of a diff whose kernels are compared already, and its verdict.
void add_release_changes(const binary::Package& reference, const binary::Package& candidate,
                         const DiffOptions& options, Diff& diff);

}  // namespace matrix::package
