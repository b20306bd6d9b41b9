#pragma once

#include "core/binary/packages/package.hpp"
#include "core/results/problem.hpp"

namespace matrix::package {

// Libraries that are missing, shadowed or unused, or that lack a symbol which another needs. ELF files only.
std::vector<Problem> find_loader_faults(const binary::Package& package);

}  // namespace matrix::package
