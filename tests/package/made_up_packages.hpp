// Packages of made-up libraries.
#pragma once

#include "core/binary/packages/package.hpp"
#include "core/binary/synthetic.hpp"

namespace matrix::testing {

inline binary::Package package_of(const std::map<std::string, MadeElf>& files) {
  binary::Package package{.name = "app.whl"};
  for (const auto& [name, file] : files) package.binaries.push_back(inventory_of(file.bytes(), name));
  package.stored_bytes = package.bytes();
  return package;
}

inline binary::Package package_with(const std::string& entries) {
  return package_of({{"libapp.so", library_of(entries)}});
}

}  // namespace matrix::testing
