#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include <fmt/format.h>

namespace matrix::inline core {

// ", about 3 min left", at the rate so far. Empty in the first seconds and the first 1%, which say little.
inline std::string time_left_text(uint64_t done, uint64_t remaining, double seconds) {
  if (done * 100 < remaining || remaining == 0 || seconds < 3) return "";
  const double left = seconds * static_cast<double>(remaining) / static_cast<double>(done);
  if (left < 55) return fmt::format(", about {:.0f} s left", 5 * std::ceil(left / 5));
  if (left < 90 * 60) return fmt::format(", about {:.0f} min left", left / 60);
  return fmt::format(", about {:.1f} h left", left / 3600);
}

}  // namespace matrix::inline core
