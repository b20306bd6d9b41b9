#include "ci/slurm/slurm_client.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::ci {
namespace {

// Without the variables by which a user's profile could hide our jobs or change what the commands do, and
// those that belong to a job that matrix itself runs in.
Command slurm_command(const std::string& cluster, std::vector<std::string> arguments) {
  constexpr std::array hidden{"SQUEUE_",       "SCANCEL_",     "SBATCH_WAIT=",         "SBATCH_ARRAY_INX=",
                              "SBATCH_ERROR=", "SLURM_ARRAY_", "CUDA_VISIBLE_DEVICES="};
  Command command{.arguments = std::move(arguments), .timeout_seconds = 180};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (std::ranges::any_of(hidden, [&](const char* start) { return variable.starts_with(start); }))
      command.environment[std::string(variable.substr(0, variable.find('=')))] = "";
  }
  // All four commands read SLURM_CLUSTERS, but only sbatch reads SBATCH_CLUSTERS.
  command.environment["SLURM_CLUSTERS"] = cluster;
  command.environment["SBATCH_CLUSTERS"] = "";
  return command;
}

std::optional<size_t> number_after(const std::string& text, std::string_view key) {
  const size_t found = text.find(key);
  const size_t digits = found == std::string::npos ? found : text.find_first_not_of(" =", found + key.size());
  if (digits == std::string::npos) return std::nullopt;
  return Version::of(text.substr(digits, 12)).part(0);
}

bool mentions(const std::string& text, std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(phrases, [&](const char* phrase) { return contains(lower(text), phrase); });
}

bool cancel(const std::string& cluster, const std::string& which) {
  Command command = slurm_command(cluster, {"scancel", fmt::format("--user={}", getuid()), which});
  command.uninterruptible = true;
  const ProcessResult result = run_process(command);
  if (!result.ok()) spdlog::warn("'scancel {}' {}: {}", which, result.ending(), trim(result.errors));
  return result.ok();
}

}  // namespace

std::string chosen_cluster() {
  // Where both are set, sbatch obeys the first.
  for (const char* variable : {"SLURM_CLUSTERS", "SBATCH_CLUSTERS"}) {
    const auto value = environment_variable(variable);
    if (!value) continue;
    if (contains(*value, ",") || lower(*value) == "all")
      throw InputError("{}={}: a run's jobs must all go to one cluster; name only one", variable, *value);
    return *value;
  }
  return "";
}

size_t slurm_array_limit(const std::string& cluster) {
  for (const char* program : {"sbatch", "squeue", "scancel", "scontrol"}) {
    if (!find_program(program))
      throw EnvironmentError(
          "--executor slurm needs {} on the PATH; run it on a machine that can submit jobs", program);
  }
  const std::string settings = output_of(slurm_command(cluster, {"scontrol", "show", "config"}));
  constexpr size_t slurms_default = 1001;
  const size_t size = number_after(settings, "\nMaxArraySize").value_or(slurms_default);
  return std::min(size, number_after(settings, "max_array_tasks").value_or(size));
}

SbatchAnswer submit_array(const std::string& cluster, const ArrayRequest& request) {
  using enum SbatchAnswer::Kind;
  // Slurm's own requeueing has no bound that a user can set, so matrix does the retrying.
  std::vector<std::string> arguments = {"sbatch", "--parsable", "--no-requeue", "--nodes=1", "--ntasks=1"};
  arguments.insert(arguments.end(), request.options.begin(), request.options.end());
  arguments.insert(arguments.end(),
                   {"--job-name=" + request.name, "--chdir=" + request.folder.string(),
                    fmt::format("--output=logs/{}-{}.log", request.name, request.tasks > 0 ? "%a" : "0")});
  if (request.tasks > 0) arguments.push_back(fmt::format("--array=0-{}", request.tasks - 1));
  arguments.push_back(request.script);
  Command command = slurm_command(cluster, std::move(arguments));
  // Cut off half way, it could still create jobs after the clean-up has looked for them.
  command.uninterruptible = true;
  spdlog::debug("{}", shell_join(command.arguments));
  const ProcessResult result = run_process(command);
  if (result.ok()) return {submitted, std::string(trim(result.output.substr(0, result.output.find(';'))))};
  const std::string said =
      replace_all(replace_all(trim(last_lines(result.errors, 3)), "sbatch: error: ", ""), "\n", "; ");
  if (result.timed_out || result.signal != 0) return {unknown, "sbatch " + result.ending()};
  if (mentions(said, {"timed out", "unable to contact", "zero bytes", "connection", "communication"}))
    return {unknown, said};
  return {mentions(said, {"maxsubmit", "grpsubmit", "temporarily", "try again"}) ? later : refused, said};
}

bool QueueEntry::ended() const {
  constexpr std::array endings{"BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
                               "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"};
  return std::ranges::count(endings, state) > 0;
}

SlurmQueue read_queue(const std::string& cluster, const std::vector<std::string>& names) {
  Command command = slurm_command(cluster, {"squeue", "--noheader", "--all", "--array", "--states=all",
                                            fmt::format("--user={}", getuid()), "--format=%j|%K|%i|%T|%r"});
  // An argument can be only so long, and listing the user's other jobs too does no harm.
  constexpr size_t most_names = 1000;
  if (names.size() <= most_names)
    command.arguments.push_back(fmt::format("--name={}", fmt::join(names, ",")));
  const std::string listing = output_of(command);
  SlurmQueue queue;
  for (const auto& line : split(listing, '\n')) {
    const std::vector<std::string> fields = split(line, '|');
    // The task of a plain job is "N/A", which gives 0.
    if (fields.size() >= 4)
      queue[{fields[0], Version::of(fields[1]).part(0)}] = {fields[2], fields[3],
                                                            fields.size() > 4 ? fields[4] : ""};
  }
  return queue;
}

bool cancel_array(const std::string& cluster, const std::string& name) {
  return cancel(cluster, "--name=" + name);
}

void cancel_task(const std::string& cluster, const QueueEntry& entry) {
  cancel(cluster, entry.id);
}

}  // namespace matrix::ci
