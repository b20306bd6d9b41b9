#pragma once

#include <array>

namespace matrix::image {

// Of the layers that are written anew.
enum class Packing { gzip, zstd };
constexpr auto enum_names(Packing /*unused*/) {
  return std::array{"gzip", "zstd"};
}

}  // namespace matrix::image
