// A matrix's `gates`. Results carry them, so that `compare` needs nothing else; field names are JSON keys.
#pragma once

#include <array>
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

// Bytes or kernels, or a share of what it is compared with (0.05).
struct Amount {
  double value = 0;
  bool relative = false;
};

// "5%" or "20 MB".
Amount parse_growth(const std::string& typed);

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
};

}  // namespace matrix::inline core
