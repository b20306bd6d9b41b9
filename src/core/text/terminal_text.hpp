#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace matrix::inline core {

// Control characters become `?`, so that a name from a file cannot drive the terminal.
inline std::string terminal_text(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < 0x20 || c == 0x7F; }, '?');
  return result;
}

}  // namespace matrix::inline core
