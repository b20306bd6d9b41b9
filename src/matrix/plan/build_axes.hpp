// The axes that stand for options of the compiler and the linker.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/gpu/arch.hpp"

namespace matrix::plan {

enum class CompressMode { by_default, none, speed, balance, size };
constexpr auto enum_names(CompressMode /*unused*/) {
  return std::array{"default", "none", "speed", "balance", "size"};
}

// The library that a value of the `link-order` axis puts first. Empty for a cell that has none.
std::string first_to_link(const std::string& link_order);

// The uniform spelling of a value of an axis for the compiler, the linker or pruning.
// The value of any other axis stays as it is.
std::string build_axis_value(const std::string& axis, const std::string& typed);

}  // namespace matrix::plan
