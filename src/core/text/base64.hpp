#pragma once

#include <string>
#include <string_view>

namespace matrix::inline core {

// With padding, and on one line.
std::string base64(std::string_view bytes);

}  // namespace matrix::inline core
