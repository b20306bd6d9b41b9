#pragma once

#include "check/subject.hpp"
#include "core/binary/packages/package.hpp"

namespace matrix::package {

// Its files are the package's binaries, in their order.
check::Subject subject_of(const binary::Package& package);
check::File file_of(const binary::Inventory& binary);

}  // namespace matrix::package
