#include <fmt/ranges.h>

#include "cli/commands.hpp"
#include "cli/log_output.hpp"
#include "core/system/files.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::cli {
namespace {

struct ImportFlags {
  std::vector<fs::path> logs;
  SuiteFlags suite;
};

ExitStatus import_log(const ImportFlags& flags) {
  check_suite_file(flags.suite.out, flags.logs);
  std::vector<logs::LogSource> sources;
  std::vector<std::string> names;
  for (const fs::path& file : flags.logs) {
    sources.push_back(logs::log_file(file));
    names.push_back(file);
  }
  const logs::ImportedLog log = logs::import_logs(sources, flags.suite.import);
  logs::require_operations(log, fmt::format("{}", fmt::join(names, ", ")));
  const std::vector<std::string> parts = split(sources.front().name, '.');
  write_imported_suite(log, parts.empty() ? "imported" : parts.front(), flags.suite);
  return exit_ok;
}

}  // namespace

Action declare_import_log(Subcommand& command) {
  const auto flags = std::make_shared<ImportFlags>();
  command.value(
      {"logs", "LOG",
       "A log of cuDNN, cuBLAS or cuBLASLt, plain or compressed, or - for standard input; several add up",
       true, true},
      Subcommand::appended_to(flags->logs));
  flags->suite.declare(command);
  command.examples({"matrix import-log cudnn.log --out model.yaml",
                    "matrix import-log rank-*.log.gz --search heuristic --name resnet"});
  return [flags] { return import_log(*flags); };
}

}  // namespace matrix::cli
