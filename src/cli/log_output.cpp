#include "cli/log_output.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "cli/output_flags.hpp"
#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::cli {
namespace {

Json shape_json(const Case& work) {
  switch (work.op) {
    case Op::conv:
      return as_json(work.conv);
    case Op::rnn:
      return as_json(work.rnn);
    case Op::gemm:
      return as_json(work.gemm);
    case Op::attention:
      return as_json(work.attention);
  }
  throw std::logic_error("no such operation");
}

Json case_json(const Case& work, const logs::LoggedOperation& origin) {
  Json json{{"name", work.name},
            {"op", name_of(work.op)},
            {"pass", name_of(work.pass)},
            {"calls", static_cast<uint64_t>(work.weight)},
            {"dtype", name_of(work.dtype)},
            {"compute", name_of(compute_type(work))},
            {"math", name_of(math_mode(work))}};
  // Growing an ordered object copies all its values.
  json.get_ref<Json::object_t&>().reserve(32);
  json.update(shape_json(work));
  if (work.op == Op::conv || work.op == Op::gemm) json.update(as_json(work.epilogue));
  json["evidence"] = name_of(origin.execution.evidence);
  if (work.op == Op::conv && work.conv.search != Search::fixed) {
    json.erase("algorithm");
    json.erase("knobs");
  }
  if (origin.execution.workspace) json["workspace_bytes"] = *origin.execution.workspace;
  if (!origin.execution.fused_with.empty()) json["fused_with"] = origin.execution.fused_with;
  json.update(as_json(origin.first));
  return json;
}

Json import_json(const logs::ImportedLog& log, const logs::ImportedSuite& imported) {
  Json cases = Json::array();
  for (size_t i = 0; i < imported.origins.size(); ++i) {
    cases.push_back(case_json(imported.suite.cases[i], *imported.origins[i]));
  }
  return {{"format", logs_json_format},
          {"cudnn_versions", log.cudnn_versions},
          {"gpus", log.gpus},
          {"records", log.records},
          {"cases", std::move(cases)},
          {"unused", as_json(log.unused)},
          {"inexact", as_json(log.inexact)}};
}

std::string share_text(const bench::SuiteShare& found) {
  if (!found.share || !found.kernels_us)
    return "The suite's share of the program's GPU time was not measured: " + found.not_measured;
  return fmt::format("The suite covers {}{:.1f}% of the program's GPU time, which was {:.1f} ms in kernels",
                     found.upper_bound ? "at most " : "", *found.share * 100, *found.kernels_us / 1000);
}

}  // namespace

void SuiteFlags::declare(Subcommand& command) {
  command.value({"-o,--out", "FILE", "Write the suite here, not to standard output"}, Subcommand::into(out));
  command.value({"--name", "NAME", "The name of the suite"}, [this](const std::string& typed) {
    if (trim(typed).empty()) throw InputError("the name is empty");
    name = typed;
  });
  command.value(
      {"--search", "HOW",
       "fixed (default) replays the logged algorithms; heuristic or exhaustive lets each build choose"},
      Subcommand::into(search));
  command.flag("--keep-trials", import.keep_trials, "Count autotuning trials as executions");
  declare_format(command, json);
}

void check_suite_file(const std::optional<fs::path>& out, const std::vector<fs::path>& logs) {
  if (!out) return;
  std::error_code error;
  for (const fs::path& log : logs) {
    if (fs::equivalent(*out, log, error)) throw InputError("--out: {} is the log itself", out->string());
  }
  const fs::path folder = fs::absolute(*out, error).parent_path();
  fs::create_directories(folder, error);
  if (error || fs::is_directory(*out, error) || access(folder.c_str(), W_OK) != 0) {
    throw InputError("--out: {} is not a file that you can write", out->string());
  }
}

void write_imported_suite(const logs::ImportedLog& log, const std::string& default_name,
                          const SuiteFlags& flags, const std::optional<bench::SuiteShare>& share) {
  const logs::ImportedSuite imported =
      logs::suite_from_log(log, flags.name.value_or(default_name), flags.search);
  // The suite outlives the terminal, and its readers should know what it lacks.
  std::string yaml;
  for (const std::string& line : logs::remark_lines(log)) {
    spdlog::warn("{}", line);
    yaml += "# " + line + "\n";
  }
  if (share) yaml += "# " + share_text(*share) + "\n";
  if (flags.out || !flags.json) yaml += suite_yaml(imported.suite);
  if (flags.out) write_file(*flags.out, yaml);
  if (flags.json) {
    Json json = import_json(log, imported);
    if (share) json["gpu_time"] = as_json(*share);
    print(json_text(json));
  }
  if (!flags.json && !flags.out) print(yaml);

  uint64_t calls = 0;
  for (const logs::LoggedOperation& operation : log.operations) calls += operation.calls;
  spdlog::info("{} from {} of {}{}", count_of(imported.suite.cases.size(), "case"), count_of(calls, "call"),
               logs::platform_text(log), flags.out ? "; wrote " + flags.out->string() : "");
  if (share) spdlog::info("{}", share_text(*share));
}

}  // namespace matrix::cli
