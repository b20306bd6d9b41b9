// What a package asks of the system below it. Field names are JSON keys.
#pragma once

#include "core/binary/packages/package.hpp"
#include "core/text/version.hpp"

namespace matrix::package {

// Each is empty if no file asks for a version.
struct SystemNeeds {
  std::string glibc;
  // The newest GLIBCXX version.
  std::string libstdcxx;
  // The glibc of the oldest manylinux tag that allows both, and of the oldest tag that the wheel has.
  std::string oldest_tag;
  std::string own_tag;
};

SystemNeeds system_needs(const binary::Package& package);

}  // namespace matrix::package
