// Applies a run's gates. Field names are the keys of `matrix compare --json`.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "check/check.hpp"

namespace matrix::ci {

// `unevaluated` should have been checked and could not be. `skipped` has nothing to check, as in a new cell.
enum class GateOutcome { failed, unevaluated, accepted, skipped, passed };
constexpr auto enum_names(GateOutcome /*unused*/) {
  return std::array{"failed", "unevaluated", "accepted", "skipped", "passed"};
}

struct GateCheck {
  Gate gate = Gate::required;
  GateOutcome outcome = GateOutcome::passed;
  std::string cell;
  std::string gpu;
  std::string case_name;
  // What was measured.
  std::string message;
  // Checks with one cause share this text, so that it is told once.
  std::string cause;
  std::string evidence;
  std::string remedy;
  // In bytes or kernels, and as a share of what it was compared with.
  std::optional<double> amount;
  std::optional<double> share;
  // The reason given for accepting it.
  std::string accepted_because;
  // Whether it makes the whole check fail.
  bool fatal = false;
  // For scripts: why it did not pass, and why a case is slower or broken.
  std::optional<check::Reason> reason;
  std::vector<Cause> causes;
};

struct GateReport {
  int format = 1;
  bool passed = true;
  std::string name;
  std::string created;
  // When the run that it was compared with was made; empty if there was none.
  std::string earlier;
  std::vector<std::string> notices;
  std::vector<GateCheck> checks;
};

struct GateOptions {
  // Newest first. Absent if no comparison was asked for; empty for the first run of a history.
  std::optional<std::vector<Results>> earlier;
  std::set<Gate> skip;
  // The names of the other matrices in the history.
  std::vector<std::string> other_matrices;
};

// Applies `results.gates`, or the default gates if there are none.
GateReport apply_gates(const Results& results, const GateOptions& options);

}  // namespace matrix::ci
