#include "ci/gates/gate_output.hpp"
#include "ci/history/history_file.hpp"
#include "cli/argument_kind.hpp"
#include "cli/commands.hpp"
#include "cli/gate_flags.hpp"
#include "cli/output_flags.hpp"
#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "matrix/plan/matrix_file.hpp"

namespace matrix::cli {
namespace {

struct CompareFlags {
  fs::path old_run;
  fs::path new_run;
  std::optional<fs::path> gates;
  std::optional<fs::path> out;
  ci::GateOptions options;
  bool json = false;
  bool markdown = false;
};

ExitStatus compare(CompareFlags& flags) {
  for (const auto& path : {flags.old_run, flags.new_run}) refuse_package(path, "diff");
  const bool from_history = is_history(flags.old_run);
  const std::array paths{flags.new_run, flags.old_run};
  std::array<Results, 2> runs;
  parallel_for(from_history ? 1 : 2, [&](size_t i) { runs.at(i) = read_results(paths.at(i)); });
  auto& [results, earlier] = runs;
  if (flags.gates) results.gates = plan::read_gates_file(*flags.gates);
  if (from_history) {
    flags.options.past =
        ci::past_of(ci::HistoryFile(flags.old_run, ci::HistoryFile::IfMissing::refuse), results);
  } else {
    flags.options.past.emplace().runs.push_back({std::move(earlier)});
  }
  const ci::GateReport report = ci::apply_gates(results, flags.options);
  if (flags.out) ci::write_gate_outputs(report, *flags.out);
  print(flags.json ? ci::gates_json(report)
                   : ci::gates_text(report, flags.markdown,
                                    {{{"matrix", "report", flags.new_run},
                                      "which build to ship, and each cell's figures"}}));
  return report.passed ? exit_ok : exit_check_failed;
}

}  // namespace

Action declare_compare(Subcommand& command) {
  const auto flags = std::make_shared<CompareFlags>();
  command.value({"old", "OLD", "The earlier run: results.json, its folder, or a history file", true},
                Subcommand::into(flags->old_run));
  command.value({"new", "NEW", "The run to check", true}, Subcommand::into(flags->new_run));
  command.value({"--gates", "FILE", "Apply the 'gates' of this YAML file, not those that NEW was run with"},
                Subcommand::into(flags->gates));
  declare_skip_gate(command, flags->options);
  command.value({"-o,--out", "DIR", "Write gates.md, gates.xml (JUnit) and gates.json here"},
                Subcommand::into(flags->out));
  declare_format(command, flags->json, flags->markdown);
  command.examples({"matrix compare last-night tonight",
                    "matrix compare history.sqlite tonight --out tonight",
                    "matrix compare main pull-request --skip-gate slowdown --skip-gate wrong_values"});
  return [flags] { return compare(*flags); };
}

}  // namespace matrix::cli
