// Applies a run's gates: chooses each cell's references and limits, and says which answers fail the run.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "check/check.hpp"
#include "ci/history/past.hpp"

namespace matrix::ci {

// `unevaluated` should have been checked and could not be. `skipped` has nothing to check, as in a new cell.
enum class GateOutcome { failed, unevaluated, accepted, skipped, passed };
constexpr auto enum_names(GateOutcome /*unused*/) {
  return std::array{"failed", "unevaluated", "accepted", "skipped", "passed"};
}

// A check, as the gates judged it for one cell.
struct GateCheck : check::Check {
  std::string cell;
  GateOutcome verdict = GateOutcome::passed;
  // Whether it makes the gates fail.
  bool fatal = false;
};

struct GateReport {
  bool passed = true;
  std::string name;
  std::string created;
  // When the newest run that it was compared with was made; empty if there was none.
  std::string earlier;
  std::vector<std::string> notices;
  std::vector<GateCheck> checks;
};

struct GateOptions {
  // Absent if no comparison was asked for. It has no runs for the first run of a history.
  std::optional<Past> past;
  std::set<Gate> skip;
};

// The ids of the cells that made the gates fail.
std::set<std::string> failed_cells(const GateReport& report);

// Applies `results.gates`, or the default gates if there are none.
GateReport apply_gates(const Results& results, const GateOptions& options);

}  // namespace matrix::ci
