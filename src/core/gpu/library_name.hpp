#pragma once

#include <string>

namespace matrix::inline core {

// "libcublasLt" from "libcublasLt.so.11": what a library is called in every version.
inline std::string library_stem(const std::string& name) {
  return name.substr(0, name.find(".so"));
}

}  // namespace matrix::inline core
