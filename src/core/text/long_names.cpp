#include "core/text/long_names.hpp"

#include <algorithm>

#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

// What stays around a difference, so that it can be read.
constexpr size_t bytes_before = 8;
constexpr size_t bytes_after = 12;
// A shorter gap is not worth its ellipsis.
constexpr size_t least_gap = 4;

std::vector<bool> bytes_to_keep(const std::string& name, const std::vector<std::string>& names,
                                size_t bytes) {
  std::vector<bool> kept(name.size());
  size_t count = 0;
  const auto keep = [&](size_t place) {
    count += kept[place] ? 0 : 1;
    kept[place] = true;
  };
  for (const std::string& other : names) {
    if (other == name) continue;
    const auto fork = static_cast<size_t>(std::ranges::mismatch(name, other).in1 - name.begin());
    for (size_t place = fork - std::min(fork, bytes_before);
         place < std::min(fork + bytes_after, name.size()); ++place)
      keep(place);
  }
  for (size_t place = 0; place < name.size() && (count < bytes || place < bytes / 4); ++place) keep(place);
  for (size_t place = 1; place < name.size(); ++place) {
    if (continues_character(name[place])) kept[place] = kept[place - 1];
  }
  return kept;
}

}  // namespace

std::vector<std::string> cut_where_alike(const std::vector<std::string>& names, size_t bytes) {
  std::vector<std::string> cut;
  for (const std::string& name : names) {
    const std::vector<bool> kept = bytes_to_keep(name, names, bytes);
    std::string& text = cut.emplace_back();
    for (size_t start = 0, end = 0; start < name.size(); start = end) {
      while (end < name.size() && kept[end] == kept[start]) ++end;
      text += kept[start] || end - start < least_gap ? name.substr(start, end - start) : "…";
    }
  }
  return cut;
}

}  // namespace matrix::inline core
