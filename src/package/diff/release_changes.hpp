// What a release changes beside its kernels: the files, the drivers and the findings.
#pragma once

#include "package/diff/diff.hpp"

namespace matrix::package {

struct Release {
  const binary::Package& package;
  const check::Subject& subject;
};

// Adds those parts and the verdict to a diff whose kernels are compared already.
void add_release_changes(const Release& reference, const Release& candidate, const check::Limits& limits,
                         Diff& diff);

}  // namespace matrix::package
