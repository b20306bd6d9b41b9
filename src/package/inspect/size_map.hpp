#pragma once

#include "core/binary/packages/package.hpp"
#include "core/document/treemap.hpp"

namespace matrix::package {

// A package's bytes by file and by the form of its GPU code, both compressed and unpacked.
class SizeMap {
 public:
  // For binary::read_package(). The compressed sizes come from deflating a sample of each binary.
  binary::BinaryVisitor visitor();
  // Of the package that was read with it.
  std::vector<TreemapView> views(const binary::Package& package) const;

 private:
  // By the file's hash, and then by "host" or the form of code.
  std::map<uint64_t, std::map<std::string, uint64_t>> deflated_;
};

}  // namespace matrix::package
