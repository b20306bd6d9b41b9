#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

// A dotted version. 9.10 comes after 9.9, and is not 9.1.
struct Version {
  std::vector<int> parts;

  // The leading numbers: "11.8.89~11.8.0-5" gives 11.8.89, and text with no leading digit gives no parts.
  static Version of(std::string_view text);

  int part(size_t index) const { return index < parts.size() ? parts[index] : 0; }
  Version first(size_t count) const;
  // 8.0.5.39 starts with 8.0.5 and with 8; 9.10 does not start with 9.1.
  bool starts_with(const Version& prefix) const;
  std::string text() const;

  auto operator<=>(const Version&) const = default;
};

// Comparisons joined by commas, such as ">=8.3, <9" or "11". A bound covers every version that starts with
// it, so 11.8.89 is within "<=11.8".
bool version_in_range(const Version& version, std::string_view range);

}  // namespace matrix::inline core
