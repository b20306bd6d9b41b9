// An enum gets its spellings, for YAML, JSON and messages alike, from a function beside it:
//   constexpr auto enum_names(Colour) { return std::array{"red", "dark-blue"}; }   // in the enum's order
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "core/system/error.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {

template <typename E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) { enum_names(value); };

template <NamedEnum E>
std::string name_of(E value) {
  return enum_names(value).at(static_cast<size_t>(value));
}

template <NamedEnum E>
std::vector<std::string> names_of() {
  constexpr auto names = enum_names(E{});
  return {names.begin(), names.end()};
}

template <NamedEnum E>
E parse_enum(std::string_view text) {
  const auto names = names_of<E>();
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return same_word(name, text); });
  if (found == names.end()) throw InputError("unknown value '{}'; {}", text, spelling_hint(text, names));
  return static_cast<E>(found - names.begin());
}

}  // namespace matrix::inline core
