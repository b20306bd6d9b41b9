#include "ci/gates/run_checks.hpp"

#include "ci/gates/gate_output.hpp"
#include "ci/history/history_trends.hpp"
#include "core/system/files.hpp"

namespace matrix::ci {

void validate(const CheckOptions& options) {
  if (!options.check && !options.gates.skip.empty()) throw InputError("--skip-gate needs --check");
  if (options.history) const HistoryFile opened(*options.history, HistoryFile::IfMissing::create);
}

void take_earlier_runs(GateOptions& options, const HistoryFile& history, const Results& results) {
  options.earlier = history.runs_before(results);
  options.other_matrices = history.matrices();
  std::erase(options.other_matrices, results.name);
}

std::optional<GateReport> record_and_check(const Results& results, const fs::path& folder,
                                           const CheckOptions& options) {
  GateOptions gates = options.gates;
  if (options.history) {
    HistoryFile file(*options.history, HistoryFile::IfMissing::create);
    file.add(results);
    write_file(folder / "report.html", report::html_report(results, {}, history_blocks(file, results)));
    if (options.check) take_earlier_runs(gates, file, results);
  }
  if (!options.check) {
    remove_gate_outputs(folder);
    return std::nullopt;
  }
  GateReport report = apply_gates(results, gates);
  write_gate_outputs(report, folder);
  return report;
}

}  // namespace matrix::ci
