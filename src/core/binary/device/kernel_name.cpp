#include "core/binary/device/kernel_name.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <optional>

#include <cxxabi.h>

#include "core/binary/bytes.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

struct MadeUpNamespace {
  std::string_view start;
  std::string_view replacement;
};

constexpr std::array made_up_namespaces = {MadeUpNamespace{"_GLOBAL__N_", "12_GLOBAL__N_1"},
                                           MadeUpNamespace{"_INTERNAL_", "9_INTERNAL"}};

// "__nv_static_", a length, "_", a module's name of that length, "_", and the real name.
std::string_view without_static_prefix(std::string_view symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  if (!symbol.starts_with(prefix)) return symbol;
  size_t length = 0;
  const char* const end = std::from_chars(symbol.begin() + prefix.size(), symbol.end(), length).ptr;
  const auto module = static_cast<size_t>(end - symbol.begin()) + 1;
  const bool fits = length > 0 && length < symbol.size() && module + length + 1 < symbol.size();
  return fits && symbol[module + length] == '_' ? symbol.substr(module + length + 1) : symbol;
}

// Replaces the identifier at `at`, whose length stands in the `digits` characters before it.
std::optional<std::string> replaced(const std::string& name, size_t at, size_t digits,
                                    const MadeUpNamespace& kind) {
  if (at < digits || name[at - digits] == '0') return std::nullopt;
  size_t length = 0;
  if (std::from_chars(&name[at - digits], &name[at], length).ptr != &name[at]) return std::nullopt;
  if (length < kind.start.size() || at + length >= name.size()) return std::nullopt;
  return std::string(name).replace(at - digits, digits + length, kind.replacement);
}

void replace_namespaces(std::string& name, const MadeUpNamespace& kind) {
  // Names are full of underscores, which makes them poor ends for a needle.
  if (find_bytes(name, kind.start.substr(1, kind.start.size() - 2)) == Bytes::npos) return;
  for (size_t at = find_bytes(name, kind.start); at != Bytes::npos;
       at = find_bytes(name, kind.start, at + 1)) {
    if (at == 0 || !is_digit(name[at - 1])) continue;
    const auto shorter = replaced(name, at, 2, kind);
    const auto longer = replaced(name, at, 3, kind);
    // In "3ns147_GLOBAL__N_…" the length may be 147 or 47: only the grammar can tell.
    const bool take_longer =
        longer && (!shorter || name.compare(0, at - 3, "_ZN") == 0 || demangle(*longer) != *longer);
    if (take_longer) {
      name = *longer;
    } else if (shorter) {
      name = *shorter;
    }
  }
}

// "CUB_200600" of such a namespace; empty for any other name.
std::string_view version_of_namespace(std::string_view name) {
  for (const std::string_view start : {"CUB_", "THRUST_", "_V_"}) {
    constexpr size_t digits = 6;
    const std::string_view version = name.substr(0, start.size() + digits);
    if (name.starts_with(start) && name.size() > version.size() &&
        std::ranges::all_of(version.substr(start.size()), is_digit))
      return version;
  }
  return {};
}

// Calls visit(the namespace with its length before it, its version).
template <typename Visitor>
void for_each_version_namespace(std::string_view symbol, const Visitor& visit) {
  for (size_t at = 2; at < symbol.size(); ++at) {
    if (!is_digit(symbol[at - 1]) || !is_digit(symbol[at - 2])) continue;
    const std::string_view version = version_of_namespace(symbol.substr(at));
    if (version.empty()) continue;
    // A long list of architectures takes it past 99 characters.
    const size_t digits = at > 2 && symbol[at - 3] == '1' && symbol[at - 2] < '3' ? 3 : 2;
    size_t length = 0;
    std::from_chars(&symbol[at - digits], &symbol[at], length);
    if (length < version.size() || length > symbol.size() - at) continue;
    visit(symbol.substr(at - digits, digits + length), version);
    at += length + 1;
  }
}

}  // namespace

std::vector<std::string_view> name_parts(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return {symbol};
  std::vector<std::string_view> parts;
  const bool nested = symbol.starts_with("_ZN");
  std::string_view rest = symbol.substr(2);
  while (nested || parts.empty()) {
    // These letters mark nesting, a const method and internal linkage.
    rest.remove_prefix(std::min(rest.find_first_not_of(parts.empty() ? "NKL" : "L"), rest.size()));
    size_t length = 0;
    rest = {std::from_chars(rest.begin(), rest.end(), length).ptr, rest.end()};
    if (length == 0 || length > rest.size()) break;
    parts.push_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
  return parts.empty() ? std::vector{symbol} : parts;
}

std::string function_name(std::string_view symbol) {
  std::string name;
  for (const std::string_view part : name_parts(symbol)) {
    if (!version_of_namespace(part).empty()) continue;
    (name += name.empty() ? "" : "::") += part == "_GLOBAL__N_1" ? "(anonymous namespace)" : part;
  }
  return name;
}

std::string without_version_namespaces(std::string_view symbol) {
  std::string name;
  const char* done = symbol.begin();
  for_each_version_namespace(symbol, [&](std::string_view found, std::string_view /*version*/) {
    name.append(done, found.begin());
    done = found.end();
  });
  return name.append(done, symbol.end());
}

std::string namespace_versions(std::string_view symbol) {
  std::string versions;
  for_each_version_namespace(symbol, [&](std::string_view /*found*/, std::string_view version) {
    if (!contains(versions, version)) versions += version;
  });
  return versions;
}

std::string normalise_kernel_name(std::string_view symbol) {
  std::string name(without_static_prefix(symbol));
  for (const auto& kind : made_up_namespaces) replace_namespaces(name, kind);
  return name;
}

bool matches_kernel(const std::string& pattern, const std::string& name) {
  return pattern == "*" || matches_glob(replace_all(replace_all(pattern, "\\", "\\\\"), "[", "\\["), name);
}

std::string demangle(const std::string& name) {
  // Without this check a kernel called "f" would be read as the type float.
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text ? text.get() : name;
}

}  // namespace matrix::binary
