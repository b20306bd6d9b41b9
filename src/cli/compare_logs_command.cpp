#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/log_output.hpp"
#include "cli/output_flags.hpp"
#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "workload/logs/imported_suite.hpp"
#include "workload/logs/logs_text.hpp"

namespace matrix::cli {
namespace {

struct CompareLogsFlags {
  std::vector<fs::path> logs;
  std::optional<fs::path> out;
  std::optional<fs::path> results;
  logs::ImportOptions import;
  bool json = false;
};

logs::ImportedLog read_log(const fs::path& file, const logs::ImportOptions& options) {
  logs::ImportedLog log = logs::import_logs({logs::log_file(file)}, options);
  logs::require_operations(log, file);
  for (const std::string& line : logs::remark_lines(log)) spdlog::warn("{}", line);
  return log;
}

Json operation_json(const logs::LoggedOperation& operation) {
  Json json{{"description", describe(operation.execution.work)}, {"calls", operation.calls}};
  json.update(as_json(operation.first));
  return json;
}

Json comparison_json(const logs::LogComparison& comparison) {
  Json json{{"format", logs_json_format},
            {"pairs", Json::array()},
            {"only_first", Json::array()},
            {"only_second", Json::array()}};
  for (const logs::OperationPair& pair : comparison.pairs) {
    json["pairs"].push_back({{"first", operation_json(pair.first)},
                             {"second", operation_json(pair.second)},
                             {"differences", as_json(pair.differences)}});
  }
  for (const auto& operation : comparison.only_first) json["only_first"].push_back(operation_json(operation));
  for (const auto& operation : comparison.only_second)
    json["only_second"].push_back(operation_json(operation));
  return json;
}

void compare(const CompareLogsFlags& flags) {
  check_suite_file(flags.out, flags.logs);
  const logs::ImportedLog first = read_log(flags.logs[0], flags.import);
  const logs::ImportedLog second = read_log(flags.logs[1], flags.import);
  const auto differ = [](const auto& a, const auto& b) { return !a.empty() && !b.empty() && a != b; };
  if (differ(first.cudnn_versions, second.cudnn_versions) || differ(first.gpus, second.gpus)) {
    spdlog::warn("the first log is from {} and the second from {}; the suite does not vary that",
                 logs::platform_text(first), logs::platform_text(second));
  }
  const logs::LogComparison comparison = logs::compare_logs(first, second);
  print(flags.json ? json_text(comparison_json(comparison)) : logs::comparison_text(comparison));

  const Suite suite = logs::factor_suite(comparison);
  if (suite.cases.empty()) {
    if (flags.out) spdlog::warn("no paired operation differs, so {} is not written", flags.out->string());
  } else if (flags.out) {
    write_file(*flags.out, suite_yaml(suite));
    spdlog::info(
        "wrote {0}; on a GPU, this says which difference costs the time:\n"
        "  matrix run local --only link=dynamic --suite {0}",
        shell_quote(flags.out->string()));
  } else {
    spdlog::info("--out FILE writes a suite that measures what each difference costs");
  }
}

void explain(const fs::path& results, bool json) {
  const std::vector<logs::Explanation> explanations = logs::explain_factors(read_results(results));
  if (explanations.empty()) {
    throw InputError("{} has no timings of a suite from 'matrix compare-logs --out'; run one on a GPU",
                     results.string());
  }
  if (json) return print(json_text({{"format", logs_json_format}, {"explanations", as_json(explanations)}}));
  for (const logs::Explanation& explanation : explanations) print(logs::explanation_text(explanation));
}

ExitStatus compare_or_explain(const CompareLogsFlags& flags) {
  if (flags.results ? !flags.logs.empty() || flags.out : flags.logs.size() != 2) {
    throw InputError("give either two logs, or --results alone; see 'matrix help compare-logs'");
  }
  if (flags.results) {
    explain(*flags.results, flags.json);
  } else {
    compare(flags);
  }
  return exit_ok;
}

}  // namespace

Action declare_compare_logs(Subcommand& command) {
  const auto flags = std::make_shared<CompareLogsFlags>();
  command.value({"logs", "LOG", "Two cuDNN API logs", false, true}, Subcommand::appended_to(flags->logs));
  command.value({"-o,--out", "FILE", "Write a suite that changes one difference at a time"},
                Subcommand::into(flags->out));
  command.value({"--results", "DIR", "Say which difference costs the time, from a run of that suite"},
                Subcommand::into(flags->results));
  command.flag("--keep-trials", flags->import.keep_trials, "Count autotuning trials as executions");
  declare_format(command, flags->json);
  command.examples({"matrix compare-logs pytorch.log onnxruntime.log --out factors.yaml",
                    "matrix compare-logs --results reports/runs/local"});
  return [flags] { return compare_or_explain(*flags); };
}

}  // namespace matrix::cli
