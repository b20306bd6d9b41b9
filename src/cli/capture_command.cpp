#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/log_output.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "workload/logs/capture.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::cli {
namespace {

struct CaptureFlags {
  std::vector<std::string> command;
  SuiteFlags suite;
  std::optional<fs::path> keep_logs;
  double time_limit_seconds = 0;
  bool no_trace = false;
};

ExitStatus capture(const CaptureFlags& flags) {
  check_suite_file(flags.suite.out, {});
  const TemporaryFolder scratch;
  std::optional<workload::Tracing> tracing;
  const logs::Capture captured = logs::capture_logs(flags.command, flags.keep_logs.value_or(scratch.path()),
                                                    flags.time_limit_seconds, [&](Command& program) {
                                                      if (flags.no_trace) return;
                                                      bench::trace_library_calls(program);
                                                      tracing.emplace(program);
                                                    });
  std::vector<logs::LogSource> sources;
  for (const fs::path& file : captured.logs) sources.push_back(logs::log_file(file));
  const logs::ImportedLog log = logs::import_logs(sources, flags.suite.import);

  if (captured.interrupted && log.operations.empty()) throw Interrupted{};
  const std::string& program = flags.command.front();
  const bool failed = !captured.interrupted && !captured.process.ok() && !captured.process.timed_out;
  if (failed && log.operations.empty()) {
    throw EnvironmentError("'{}' {} before it ran any work that can be replayed", program,
                           captured.process.ending());
  }
  if (log.records == 0) {
    throw InputError(
        "'{}' logged no cuDNN call. Check that it runs on a GPU and uses cuDNN, and that the CUDNN_LOG… "
        "variables and this machine's files reach it: a container or a job scheduler needs them passed on",
        program);
  }
  logs::require_operations(log, fmt::format("'{}'", program));
  write_imported_suite(
      log, "captured", flags.suite,
      tracing ? bench::suite_share(*tracing, log) : bench::SuiteShare{"--no-trace was given"});
  if (captured.interrupted) spdlog::warn("interrupted; the suite holds what '{}' ran until then", program);
  if (!failed) return captured.interrupted ? exit_interrupted : exit_ok;
  spdlog::error("'{}' {}; the suite holds what it ran until then", program, captured.process.ending());
  return exit_environment_failed;
}

}  // namespace

Action declare_capture(Subcommand& command) {
  const auto flags = std::make_shared<CaptureFlags>();
  command.value({"command", "-- COMMAND", "The program and its arguments", true, true},
                Subcommand::appended_to(flags->command));
  flags->suite.declare(command);
  command.value({"--keep-logs", "DIR", "Keep the logs in this folder, one for each library in each process"},
                Subcommand::into(flags->keep_logs));
  command.value(
      {"--stop-after", "TIME", "Kill the program after this long, such as 90s, and use what it logged"},
      [flags](const std::string& typed) { flags->time_limit_seconds = parse_seconds(typed); });
  command.flag("--no-trace", flags->no_trace, "Load no tracer into the program, and so measure no GPU time");
  command.examples({"matrix capture --out model.yaml -- python train.py --steps 3",
                    "matrix capture --keep-logs logs --stop-after 2min -- ./server"});
  return [flags] { return capture(*flags); };
}

}  // namespace matrix::cli
