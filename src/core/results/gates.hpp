// A matrix's `gates`. Results carry them, so that `compare` needs nothing else; field names are JSON keys.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/results/cell_selector.hpp"

namespace matrix::inline core {

// In the order in which their findings are told.
enum class Gate {
  wrong_values,
  required,
  packaging_errors,
  lost_kernels,
  newly_lost_kernels,
  slowdown,
  size_budget,
  deflated_budget,
  growth,
};
constexpr auto enum_names(Gate /*unused*/) {
  return std::array{"wrong_values", "required",    "packaging_errors", "lost_kernels", "newly_lost_kernels",
                    "slowdown",     "size_budget", "deflated_budget",  "growth"};
}

// What growth and slowdown are measured against. `automatic` is the earlier run if one is given.
enum class Against { automatic, earlier, baseline };
constexpr auto enum_names(Against /*unused*/) {
  return std::array{"auto", "earlier", "baseline"};
}

enum class IfUnevaluated { fail, warn };
constexpr auto enum_names(IfUnevaluated /*unused*/) {
  return std::array{"fail", "warn"};
}

// A number of bytes or kernels, or a share (0.05) of the reference's.
struct Amount {
  double value = 0;
  bool relative = false;
};

// "5%" or "20 MB".
Amount parse_growth(const std::string& typed);

// A size that is a limit. The named ones are PyPI's, and count compressed bytes.
struct Budget {
  std::string name;
  std::string title;
  uint64_t bytes = 0;
};
std::vector<Budget> named_budgets();
// "800MB" or "pypi".
Budget parse_budget(const std::string& typed);
// The same, and the next two then give that spelling back.
Budget parse_typed_budget(const std::string& typed);
// For a command to paste.
std::string budget_spelling(uint64_t bytes);
// "800.0 MB", or "pypi (104.9 MB)".
std::string budget_text(uint64_t bytes);

// Each is a pattern, in which `*` stands for any text and `?` for one character.
struct KernelPattern {
  std::string sm = "*";
  // Mangled or demangled.
  std::string name = "*";
  std::string family = "*";
};

// A known regression: from a matrix's gates, a package's limits or an allow-list.
struct Acceptance {
  Gate gate = Gate::slowdown;
  std::string reason;
  // Each of these narrows it, unless empty.
  Axes cell;
  std::string gpu;
  std::string case_pattern;
  std::optional<Amount> up_to;
  // The last day on which it holds: "2027-03-31".
  std::string until;
  // A finding's kind. With one, the gate does not matter.
  std::optional<std::string> finding;
  // Wildcards for a file's path or its name.
  std::optional<std::vector<std::string>> files;
  // With this, it accepts just the loss of those kernels.
  std::optional<KernelPattern> kernels;
};

struct GateSet {
  // The cells that match any of these; empty for all.
  std::vector<Axes> cells;
  Against against = Against::automatic;
  IfUnevaluated if_unevaluated = IfUnevaluated::fail;
  std::optional<Amount> size_budget;
  std::optional<Amount> deflated_budget;
  std::optional<Amount> growth;
  std::optional<Amount> slowdown;
  // GPUs ("sm_86"). An empty list stands for the matrix's own, or else for all.
  std::optional<std::vector<std::string>> lost_kernels;
  std::optional<std::vector<std::string>> newly_lost_kernels;
  bool wrong_values = false;
  std::vector<Axes> required;
  // Words of a GPU's name ("H100"), or an architecture.
  std::vector<std::string> required_gpus;
  std::vector<Acceptance> accept;
  // For a case that measured within `slowdown`, but too noisily to show it. By default, as `if_unevaluated`.
  std::optional<IfUnevaluated> if_noisy;
  // For any one case. By default, as `slowdown`.
  std::optional<Amount> case_slowdown;
};

}  // namespace matrix::inline core
