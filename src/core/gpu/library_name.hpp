#pragma once

#include <string>

#include "core/text/version.hpp"

namespace matrix::inline core {

// "libcublasLt" from "libcublasLt.so.11": what a library is called in every version.
inline std::string library_stem(const std::string& name) {
  return name.substr(0, name.find(".so"));
}

// 9.1.0 from "libcudnn.so.9.1.0". Empty if the name has none.
Version version_in_name(const std::string& name);

// "libcudnn" for "app.libs/libcudnn-463fd6d5.so.9.1.0": without folder, version, or the hash that auditwheel
// adds.
std::string plain_stem(const std::string& path);
// The same for any release of a package: the path without versions, hashes and Python's tags.
std::string release_free_path(const std::string& path);

}  // namespace matrix::inline core
