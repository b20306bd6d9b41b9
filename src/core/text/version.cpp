#include "core/text/version.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/ranges.h>

#include "core/system/error.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

bool meets(const Version& version, std::string_view comparison) {
  const size_t digits = std::min(comparison.find_first_of("0123456789"), comparison.size());
  const std::string_view relation = trim(comparison.substr(0, digits));
  const Version bound = Version::of(comparison.substr(digits));
  Version padded = version;
  padded.parts.resize(bound.parts.size());
  if (!bound.parts.empty()) {
    if (relation.empty() || relation == "=" || relation == "==") return padded == bound;
    if (relation == ">=") return padded >= bound;
    if (relation == "<=") return padded <= bound;
    if (relation == ">") return padded > bound;
    if (relation == "<") return padded < bound;
  }
  throw InputError("'{}' is not a version comparison such as >=8.3", comparison);
}

}  // namespace

Version Version::of(std::string_view text) {
  Version version;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); at != end && std::isdigit(static_cast<unsigned char>(*at)) != 0;) {
    int number = 0;
    const auto [next, error] = std::from_chars(at, end, number);
    if (error != std::errc()) break;
    version.parts.push_back(number);
    if (next == end || *next != '.') break;
    at = next + 1;
  }
  return version;
}

Version Version::first(size_t count) const {
  Version shorter = *this;
  shorter.parts.resize(std::min(count, parts.size()));
  return shorter;
}

bool Version::starts_with(const Version& prefix) const {
  return first(prefix.parts.size()) == prefix;
}

std::string Version::text() const {
  return fmt::to_string(fmt::join(parts, "."));
}

bool version_in_range(const Version& version, std::string_view range) {
  return std::ranges::all_of(split(range, ','),
                             [&](const std::string& each) { return meets(version, each); });
}

}  // namespace matrix::inline core
