#include "ci/gates/run_checks.hpp"

#include "ci/gates/gate_output.hpp"
#include "ci/history/history_trends.hpp"
#include "core/system/files.hpp"
#include "matrix/pipeline/pipeline.hpp"

namespace matrix::ci {

void validate(const CheckOptions& options) {
  if (!options.check && !options.gates.skip.empty()) throw InputError("--skip-gate needs --check");
  if (options.history) const HistoryFile opened(*options.history, HistoryFile::IfMissing::create);
}

CheckedRun record_and_check(const Results& results, const fs::path& folder, const CheckOptions& options) {
  CheckedRun checked{recommend::default_goal(results)};
  GateOptions gates = options.gates;
  report::ExtraBlocks blocks;
  if (options.history) {
    HistoryFile file(*options.history, HistoryFile::IfMissing::create);
    file.add(results);
    blocks = history_blocks(file, results);
    if (options.check) gates.past = past_of(file, results);
  }
  if (options.check) {
    write_gate_outputs(checked.gates.emplace(apply_gates(results, gates)), folder);
    // A cell that the report rules out anyway keeps those reasons, which the reader's limits may lift.
    const std::set<std::string> failed = failed_cells(*checked.gates);
    const auto advice =
        failed.empty() ? recommend::Recommendation() : recommend::recommend(results, checked.goal);
    for (const auto& cell : advice.cells) {
      if (cell.obstacles.empty() && failed.contains(cell.id)) checked.goal.failed_gates.insert(cell.id);
    }
  } else {
    remove_gate_outputs(folder);
  }
  if (options.history || !checked.goal.failed_gates.empty())
    pipeline::write_reports(results, folder, checked.goal, blocks);
  return checked;
}

}  // namespace matrix::ci
