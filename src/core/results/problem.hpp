#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

enum class Severity { note, warning, error };
constexpr auto enum_names(Severity /*unused*/) {
  return std::array{"note", "warning", "error"};
}

// Something that is wrong: what, why, and the remedy. Those that need no GPU to find are a cell's findings.
struct Problem {
  // Stable, for scripts: "duplicate-copy", "no-code-for-gpu".
  std::string kind;
  Severity severity = Severity::warning;
  std::string summary;
  std::string cause;
  std::string remedy;
  std::vector<std::string> files;
  // Wasted, or over the limit.
  std::optional<uint64_t> bytes;
  // What tells two findings of one kind apart: a GPU ("sm_80") or a library.
  std::optional<std::string> subject;
  // The symbols or versions that it concerns, of which the summary may name only some.
  std::optional<std::vector<std::string>> items;
};

}  // namespace matrix::inline core
