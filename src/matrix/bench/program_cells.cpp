#include "matrix/bench/program_cells.hpp"

#include <cmath>
#include <numeric>

#include <spdlog/spdlog.h>

#include "core/results/samples.hpp"
#include "core/system/secrets.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "matrix/bench/cell_swap.hpp"
#include "matrix/bench/replay.hpp"
#include "workload/logs/capture.hpp"
#include "workload/program/program_bench.hpp"
#include "workload/program/python.hpp"

namespace matrix::bench {
namespace {

// Logging slows a program several times over, and by then a training run repeats its calls.
constexpr uint64_t most_log_bytes = 500'000'000;
// Wall times with this standard error, as a share, can be held to a case's limit without more runs.
constexpr double steady_wall_time = 0.04;

// As for `git bisect run`.
constexpr int skipping_status = 125;

// On another machine, the program is where `matrix bench` runs.
fs::path folder_of(const Program& program) {
  return fs::is_directory(program.folder) ? fs::path(program.folder) : fs::current_path();
}

std::vector<fs::path> own_folders_of(const BuiltCell& cell) {
  if (!cell.python_folder.empty()) return workload::nvidia_folders_in({cell.python_folder});
  const auto python = workload::python_of(cell.program.value().command, folder_of(*cell.program));
  return python ? workload::nvidia_folders_in(python->folders) : std::vector<fs::path>();
}

uint64_t median_bytes(const std::vector<double>& values) {
  return values.empty() ? 0 : static_cast<uint64_t>(median(values));
}

double relative_error(const std::vector<double>& times) {
  const auto count = static_cast<double>(times.size());
  const double mean = std::reduce(times.begin(), times.end()) / count;
  double squares = 0;
  for (const double time : times) squares += std::pow(time / mean - 1, 2);
  return std::sqrt(squares / std::max(count - 1, 1.0) / count);
}

// The whole program is its one part.
class ProgramCell final : public workload::CellTimer {
 public:
  ProgramCell(const BuiltCell& cell, std::optional<workload::GpuDevice> device, bool sees_all_gpus)
      : cell_(cell),
        program_(cell.program.value()),
        device_(std::move(device)),
        sees_all_gpus_(sees_all_gpus),
        swap_(cell, own_folders_of(cell)) {}

  const BuiltCell& cell() const override { return cell_; }

  bool is_sound() const {
    const auto status = [](const ProgramCall& call) { return call.replay.status; };
    return bench_.failure.empty() &&
           std::ranges::count(profile_.calls, CaseStatus::wrong_values, status) == 0;
  }

  // This run also warms the caches for the timed ones.
  void survey(const fs::path& keep_logs) {
    const TemporaryFolder scratch;
    const fs::path folder = keep_logs.empty() ? scratch.path() : fs::absolute(keep_logs / cell_.id);
    fs::create_directories(folder);
    Command command = command_for_run();
    command.environment.merge(logs::logging_variables(folder));
    if (device_) {
      command.should_stop = [&] {
        uint64_t bytes = 0;
        for (const fs::path& file : logs::logs_in(folder)) bytes += fs::file_size(file);
        return bytes > most_log_bytes;
      };
    }
    if (!run(command, false) || !device_) return;
    std::vector<logs::LogSource> sources;
    for (const fs::path& file : logs::logs_in(folder)) sources.push_back(logs::log_file(file));
    bench_.calls = replay_calls(logs::import_logs(sources), cell_, swap_.loaded(), *device_, profile_);
  }

  void time(const std::vector<size_t>& /*parts*/) override {
    const auto ran = run(command_for_run(), true);
    if (!ran) return;
    const workload::Trace& trace = ran->trace;
    workload::add_gpu_time(trace, cases_[0]);
    if (!trace.problem.empty()) cases_[0].reason = trace.problem;
    cases_[1].samples_us.push_back({ran->seconds * 1e6});
    if (trace.first_kernel_us > 0) profile_.first_kernel_us.push_back(trace.first_kernel_us);
    if (trace.host_memory_bytes > 0) host_bytes_.push_back(static_cast<double>(trace.host_memory_bytes));
    if (trace.gpu_memory_bytes > 0) gpu_bytes_.push_back(static_cast<double>(trace.gpu_memory_bytes));
  }

  std::span<const CaseResult> cases_of(size_t /*part*/) const override {
    if (!is_sound() || cases_[1].samples_us.empty()) return {};
    return std::span(cases_).first(relative_error(process_times(cases_[1])) > steady_wall_time ? 2 : 1);
  }

  double seconds_to_time(size_t /*part*/) const override { return seconds_; }
  // Each run measures its own start-up, under the user's own settings.
  void measure_startup(const std::string& /*module_loading*/) override {}

  workload::CellBench finish() override {
    swap_.describe(bench_);
    if (device_) bench_.run.gpu = device_->gpu;
    bench_.run.not_run_reason = bench_.failure;
    if (!bench_.failure.empty() || cases_[1].samples_us.empty()) return std::move(bench_);
    if (cases_[0].reason.empty()) {
      weigh_calls(cases_[0], profile_);
    } else {
      bench_.run.warnings.push_back("only the wall time was measured: " + cases_[0].reason);
      cases_[0] = {.name = gpu_time_case, .status = CaseStatus::unsupported, .reason = cases_[0].reason};
      cases_[1].weight = 1;
      if (profile_.not_checked.empty()) profile_.not_checked = "it is not known which kernels it ran";
    }
    judge_values();
    profile_.host_memory_bytes = median_bytes(host_bytes_);
    profile_.gpu_memory_bytes = median_bytes(gpu_bytes_);
    bench_.run.cases = {cases_.begin(), cases_.end()};
    bench_.run.program = std::move(profile_);
    return std::move(bench_);
  }

 private:
  Command command_for_run() const {
    Command command{.arguments = program_.command,
                    .environment = program_.environment,
                    .folder = folder_of(program_),
                    .timeout_seconds = program_.time_limit_seconds};
    command.on_output = command.on_errors = [](std::string_view /*only its end is kept*/) {};
    command.environment.merge(swap_.variables());

    if (device_ && !sees_all_gpus_) command.environment.emplace("CUDA_VISIBLE_DEVICES", device_->uuid);
    if (!cell_.python_folder.empty())
      command.arguments =
          workload::in_environment(command.arguments, cell_.python_folder, scratch_ / "environment");
    return command;
  }

  std::optional<workload::ProgramRun> run(const Command& command, bool timed) {
    if (!bench_.failure.empty()) return std::nullopt;
    const auto start = std::chrono::steady_clock::now();
    workload::ProgramRun ran;
    try {
      ran = workload::run_program(command, {}, {swap_.swaps(), program_.window, timed, cell_.tools_folder});
    } catch (const EnvironmentError& error) {
      bench_.failure = error.what();
      return std::nullopt;
    }
    bench_.run.seconds += seconds_ =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    bench_.output = without_secrets(ran.said);
    if (ran.status == skipping_status)
      bench_.findings.push_back({.kind = "skipped-by-program",
                                 .severity = Severity::note,
                                 .summary = "The program said that it cannot judge this cell"});
    bench_.failure = swap_.check(ran.trace, ran.failure.empty());
    if (bench_.failure.empty() && !ran.failure.empty()) {
      bench_.failure = "the program " + without_secrets(ran.failure);
      if (!cell_.dropped.empty())
        bench_.failure = fmt::format("without {}, {}", joined(cell_.dropped, ", "), bench_.failure);
    }
    return bench_.failure.empty() ? std::optional(std::move(ran)) : std::nullopt;
  }

  // The time of a program that computes wrong values is no standard for another cell.
  void judge_values() {
    std::vector<const CaseResult*> wrong;
    std::optional<double> error_share;
    for (const ProgramCall& call : profile_.calls) {
      if (call.replay.status == CaseStatus::wrong_values) wrong.push_back(&call.replay);
      error_share = std::max(error_share, call.replay.error_share);
    }
    if (profile_.checked_share) cases_[0].error_share = error_share;
    if (wrong.empty()) return;
    for (CaseResult& each : cases_) {
      each.status = CaseStatus::wrong_values;
      each.reason =
          fmt::format("in {} ({}), {}{}", wrong[0]->name, wrong[0]->description, wrong[0]->reason,
                      wrong.size() > 1 ? "; and in " + count_of(wrong.size() - 1, "other call") : "");
    }
  }

  const BuiltCell& cell_;
  const Program& program_;
  std::optional<workload::GpuDevice> device_;
  bool sees_all_gpus_;
  CellSwap swap_;
  TemporaryFolder scratch_;
  workload::CellBench bench_;
  ProgramProfile profile_;
  // The wall time has no part in the mean: it holds the interpreter's start, which no library changes.
  std::array<CaseResult, 2> cases_{
      {{.name = gpu_time_case, .status = CaseStatus::ok},
       {.name = wall_time_case, .weight = 0, .status = CaseStatus::ok, .includes_launching = true}}};
  std::vector<double> host_bytes_;
  std::vector<double> gpu_bytes_;
  double seconds_ = 0;
};

}  // namespace

std::vector<workload::CellBench> bench_programs(const std::vector<BuiltCell>& cells,
                                                const std::optional<workload::GpuDevice>& device,
                                                const workload::BenchOptions& options) {
  // A program may use several GPUs, so it sees them all, unless they differ or others are timed meanwhile.
  const bool sees_all_gpus =
      options.gpus == 1 && workload::one_of_each_model(workload::find_gpus().devices).size() == 1;
  std::vector<std::unique_ptr<workload::CellTimer>> timers;
  size_t sound = 0;
  for (const BuiltCell& cell : cells) {
    spdlog::info("{}: running the program{}", cell.id, device ? " to log its calls" : "");
    auto timer = std::make_unique<ProgramCell>(cell, device, sees_all_gpus);
    timer->survey(options.logs);
    sound += timer->is_sound() ? 1 : 0;
    timers.push_back(std::move(timer));
  }
  workload::BenchOptions turns = options;
  // Where the others are wrong or failed, more runs of the last cell would decide nothing.
  if (cells.size() > 1 && sound < 2) turns.extra_processes = 0;
  if (!device) turns.processes = turns.extra_processes = 0;
  return workload::take_turns(timers, /*parts=*/1, /*startup_rounds=*/0, turns);
}

}  // namespace matrix::bench
