#include "matrix/bench/runner_process.hpp"

#include <chrono>

#include <spdlog/spdlog.h>

#include "core/formats/json.hpp"
#include "workload/logs/capture.hpp"

namespace matrix::bench {
namespace {

constexpr std::string_view event_prefix = "@matrix ";
// For loading the libraries, on top of the cases' own limits, which the runner enforces itself.
constexpr double start_allowance_seconds = 300;

// Reads the events of one process into a report that may already hold those of earlier ones.
class EventReader {
 public:
  explicit EventReader(RunnerReport& report) : report_(report) {}

  void read(std::string_view output) {
    for (const std::string& line : split(output, '\n')) {
      const Json event =
          line.starts_with(event_prefix) ? json_or_null(line.substr(event_prefix.size())) : Json();
      if (event.is_object() && event.size() == 1) {
        take(event.begin().key(), event.begin().value());
      } else if (!line.starts_with(event_prefix)) {
        other_output_ += line + "\n";
      }
    }
    for (const size_t index : gated_) report_.outcomes.at(index).launch_us = launch_us_;
  }

  // The case that had begun and not ended when the output stopped.
  std::optional<size_t> unfinished() const { return unfinished_; }
  // cuDNN 8 says on standard output why it aborts.
  const std::string& other_output() const { return other_output_; }

 private:
  void take(const std::string& kind, const Json& content) {
    if (kind == "begin") {
      unfinished_ = from_json<size_t>(content);
    } else if (kind == "outcome") {
      const auto outcome = from_json<CaseOutcome>(content);
      report_.outcomes[outcome.index] = outcome;
      report_.memory.gpu_share = std::max(report_.memory.gpu_share, outcome.gpu_memory_share);
      if (outcome.gated) gated_.push_back(outcome.index);
      unfinished_.reset();
    } else if (kind == "launch") {
      launch_us_ = from_json<double>(content);
    } else if (kind == "libraries") {
      const auto [loaded, foreign, absent] = from_json<reproducer::Libraries>(content);
      report_.loaded.insert(loaded.begin(), loaded.end());
      report_.foreign.insert(foreign.begin(), foreign.end());
      report_.absent.insert(absent.begin(), absent.end());
    } else if (kind == "device") {
      const auto device = from_json<reproducer::DeviceState>(content);
      report_.sm = device.sm;
      report_.other_processes = std::max(report_.other_processes, device.other_processes);
      report_.memory.host_bytes = std::max(report_.memory.host_bytes, device.resident_bytes);
      if (!report_.utilization_percent) report_.utilization_percent = device.utilization_percent;
    } else if (kind == "startup") {
      report_.startup = from_json<Startup>(content);
    } else if (kind == "warning") {
      report_.warnings.insert(from_json<std::string>(content));
    } else if (kind == "fatal") {
      (content.value("part", "") == "device" ? report_.device_problem : report_.cell_problem) =
          content.value("reason", "");
    }
  }

  RunnerReport& report_;
  std::optional<size_t> unfinished_;
  std::string other_output_;
  std::vector<size_t> gated_;
  std::optional<double> launch_us_;
};

Json job_file(RunnerMode mode, const BuiltCell& cell, std::vector<RunnerTask> tasks) {
  for (RunnerTask& task : tasks) {
    task.work.compute = compute_type(task.work);
    task.work.math = math_mode(task.work);
  }
  Json job;
  job["mode"] = name_of(mode);
  job["payload"] = fs::absolute(cell.payload()).string();
  job["cupti"] = "";
  for (const fs::path& file : list_folder(fs::absolute(cell.tools_folder))) {
    if (file.filename().string().starts_with("libcupti.so")) job["cupti"] = file.string();
  }
  job["tasks"] = as_json(tasks);
  return job;
}

}  // namespace

CellRunner::CellRunner(const BuiltCell& cell, const Backend& backend, const workload::GpuDevice& device)
    : cell_(cell), backend_(backend), device_(device), libraries_(cell, backend) {}

Job CellRunner::job_for(RunnerMode mode, const std::vector<RunnerTask>& tasks,
                        const std::string& module_loading, const fs::path& turn) const {
  Json job = job_file(mode, cell_, tasks);
  job["turn"] = turn.string();
  const fs::path file = scratch_ / fmt::format("job-{}.json", standbys_.size());
  write_json(file, job, -1);
  Command command{.arguments = {fs::absolute(cell_.runner()), file},
                  .environment = {{"LD_LIBRARY_PATH", libraries_.value()},
                                  {"CUDA_MODULE_LOADING", module_loading.empty() ? "LAZY" : module_loading},
                                  // PTX is compiled once for the cell's timings, and anew for each start-up.
                                  {"CUDA_CACHE_PATH", scratch_ / "compiled"},
                                  {"CUDA_CACHE_MAXSIZE", "4294967296"},
                                  {"CUDA_CACHE_DISABLE", mode == RunnerMode::startup ? "1" : ""}},
                  .timeout_seconds = start_allowance_seconds};
  // Each of these would change what is measured.
  for (const char* name :
       {"CUDA_LAUNCH_BLOCKING", "CUDA_FORCE_PTX_JIT", "NVIDIA_TF32_OVERRIDE", "CUDNN_LOGLEVEL_DBG",
        "CUDNN_LOGINFO_DBG", "CUBLAS_LOGINFO_DBG", "CUBLASLT_LOG_LEVEL", "CUBLASLT_LOG_MASK"}) {
    command.environment[name] = "";
  }
  if (!logs_.empty() && mode == RunnerMode::survey) {
    fs::create_directories(logs_);
    for (const auto& [name, value] : logs::logging_variables(fs::absolute(logs_)))
      command.environment[name] = value;
  }
  for (const RunnerTask& task : tasks) command.timeout_seconds += task.work.time_limit_seconds;
  return {.command = std::move(command),
          .readable = libraries_.readable(),
          .writable = {scratch_.path()},
          .gpu = device_.uuid};
}

void CellRunner::add_standby(size_t group) {
  if (!plan_) return;
  const fs::path turn = scratch_ / fmt::format("turn-{}.json", standbys_.size());
  Job job = job_for(RunnerMode::time, plan_->loaders, "", turn);
  job.command.timeout_seconds += static_cast<double>(group) * plan_->turn_seconds;
  standbys_.emplace_back(backend_, std::move(job), turn);
}

RunnerReport CellRunner::run(RunnerMode mode, std::vector<RunnerTask> tasks,
                             const std::string& module_loading) {
  const auto started = std::chrono::steady_clock::now();
  RunnerReport report;
  const bool had_standby = !standbys_.empty();
  while (!tasks.empty() && report.device_problem.empty() && report.cell_problem.empty()) {
    EventReader events(report);
    std::string ending;
    std::list<Standby> taken;
    if (!standbys_.empty()) taken.splice(taken.end(), standbys_, standbys_.begin());
    try {
      const ProcessResult process = taken.empty() ? backend_.run(job_for(mode, tasks, module_loading))
                                                  : taken.front().take_turn(job_file(mode, cell_, tasks));
      events.read(process.output);
      const std::string said(trim(last_lines(events.other_output() + process.errors, 3)));
      ending = libraries_.shareable(
          fmt::format("the runner {}{}{}", process.ending(), said.empty() ? "" : ": ", said));
    } catch (const EnvironmentError& error) {
      ending = libraries_.shareable(error.what());
    }
    if (const auto index = events.unfinished())
      report.outcomes[*index] = {.index = *index, .status = CaseStatus::failed, .reason = ending};
    const auto done = [&](const RunnerTask& task) { return report.outcomes.contains(task.index); };
    const bool stuck = std::erase_if(tasks, done) == 0;
    // A standby may have died while it waited.
    if (stuck && taken.empty() && report.device_problem.empty() && report.cell_problem.empty())
      report.cell_problem = ending;
    // The next process has loaded nothing.
    for (RunnerTask& task : tasks) task.warm = false;
  }
  report.cell_problem = libraries_.shareable(report.cell_problem);
  // The count left out the process itself.
  report.other_processes -= static_cast<int>(expected_) - (had_standby ? 1 : 0);
  if (mode == RunnerMode::survey) memory_ = report.memory;
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  spdlog::debug("{}: {} of {} cases took {:.2f} s", cell_.id, name_of(mode), report.outcomes.size(),
                report.seconds);
  return report;
}

}  // namespace matrix::bench
