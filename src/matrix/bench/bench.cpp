// Times a suite. Each cell first surveys it in a process of its own, under the profiler; then they take
// turns.
#include "matrix/bench/bench.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/gpu/requirements.hpp"
#include "core/system/progress.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "matrix/bench/lineup.hpp"
#include "matrix/bench/runner_process.hpp"
#include "workload/program/turns.hpp"

namespace matrix::bench {
namespace {

constexpr int busy_percent = 10;
// Beside loading its kernels, what a first run costs is lost in a case with this much kernel time. An RNN
// needs more, since its time includes the CPU's.
constexpr double long_case_us = 5'000;
constexpr double long_rnn_us = 50'000;
constexpr int many_launches = 1000;

void add_new(std::vector<std::string>& list, const std::string& text) {
  if (std::ranges::count(list, text) == 0) list.push_back(text);
}

double kernel_time(const CaseOutcome& outcome) {
  double microseconds = 0;
  for (const KernelTime& kernel : outcome.kernels) microseconds += kernel.microseconds;
  return microseconds;
}

bool has_all_kernels_of(const BuiltCell& full, const BuiltCell& other) {
  return full.cuda_version == other.cuda_version && full.cudnn_version == other.cudnn_version &&
         full.link.all_dynamic() && full.link.drop.empty();
}

void tell_of_search(const CaseOutcome& search, RunnerTask& task) {
  task.known_us = search.tried_us;
  // What memory allows is found out by trying.
  if (search.tried_us.empty() || search.status != CaseStatus::ok || search.kernels.empty() ||
      task.work.free_memory)
    return;
  task.choice = search.choice;
  for (const KernelTime& kernel : search.kernels) task.known_kernels_us[kernel.symbol] = kernel.microseconds;
}

class SuiteTimer final : public workload::CellTimer {
 public:
  SuiteTimer(const BuiltCell& cell, const Suite& suite, const Backend& backend,
             const workload::GpuDevice& device)
      : cell_(cell),
        suite_(suite),
        runner_(cell, backend, device),
        surveyed_(suite.cases.size()),
        seconds_(suite.cases.size()) {
    run_.gpu = device.gpu;
    run_.not_run_reason = why_cannot_run(device.gpu, cell.cuda_version, cell.cudnn_version);
    for (const Case& work : suite.cases) {
      run_.cases.push_back({.name = work.name,
                            .description = describe(work),
                            .model = work.model,
                            .weight = work.weight,
                            .report = work.report});
    }
  }

  const BuiltCell& cell() const override { return cell_; }
  CellRunner& runner() { return runner_; }
  bool going() const { return failure_.empty() && run_.not_run_reason.empty(); }
  void warn(const std::string& text) { add_new(run_.warnings, text); }

  // Ties in an exhaustive search go the way they went in `twin`. Returns how busy the GPU was beforehand.
  std::optional<int> survey(const SuiteTimer* twin) {
    std::vector<RunnerTask> tasks;
    for (size_t i = 0; i < suite_.cases.size(); ++i) {
      RunnerTask& task = tasks.emplace_back(RunnerTask{i, suite_.cases[i]});
      if (twin == nullptr) continue;
      task.preferred = twin->surveyed_[i].algorithm;
      if (has_all_kernels_of(twin->cell_, cell_)) tell_of_search(twin->surveyed_[i], task);
    }
    const RunnerReport report = run(RunnerMode::survey, tasks);
    for (const auto& [index, outcome] : report.outcomes) {
      CaseResult& result = run_.cases.at(index);
      surveyed_[index] = outcome;
      result.status = outcome.status;
      result.reason = outcome.reason;
      result.algorithm = outcome.algorithm;
      result.workspace_bytes = outcome.workspace_bytes;
      const bool searched_by_twin = tasks.at(index).choice == outcome.choice && outcome.tried_us.empty();
      result.passed_over = (searched_by_twin ? twin->surveyed_[index] : outcome).passed_over;
      result.error_share = outcome.error_share;
      result.compile_ms = outcome.compile_ms;
      result.notes = outcome.notes;
      result.kernels = outcome.kernels;
      for (KernelTime& kernel : result.kernels) {
        kernel.name = binary::demangle(kernel.symbol);
        if (kernel.name == kernel.symbol) kernel.symbol.clear();
      }
    }
    runner_.plan_standbys(standby_plan());
    return report.utilization_percent;
  }

  void time(const std::vector<size_t>& indices) override {
    for (const auto& [index, outcome] : run(RunnerMode::time, timing_tasks(indices)).outcomes) {
      add_samples(outcome, run_.cases.at(index));
      seconds_[index] = outcome.seconds;
    }
    runner_.plan_standbys(standby_plan());
  }

  std::span<const CaseResult> cases_of(size_t index) const override {
    return std::span(run_.cases).subspan(index, going() ? 1 : 0);
  }

  double seconds_to_time(size_t index) const override { return seconds_[index]; }

  void measure_startup(const std::string& module_loading) override {
    const std::vector<RunnerTask> tasks = startup_tasks();
    if (tasks.empty()) return;
    RunnerReport report = run(RunnerMode::startup, tasks, module_loading);
    std::string problem = report.cell_problem + report.device_problem;
    for (const auto& [index, outcome] : report.outcomes) {
      if (outcome.status != CaseStatus::ok) problem = outcome.reason;
    }
    if (problem.empty() && report.startup) {
      report.startup->module_loading = lower(module_loading);
      run_.startup.push_back(*report.startup);
    } else if (!problem.empty()) {
      warn(fmt::format("start-up under {} loading was not measured: {}", lower(module_loading), problem));
    }
  }

  workload::CellBench finish() override {
    if (!going()) {
      if (run_.not_run_reason.empty()) run_.not_run_reason = failure_;
      run_.cases.clear();
      run_.startup.clear();
    }
    std::ranges::sort(run_.loaded_libraries);
    return {std::move(run_), failure_};
  }

 private:
  RunnerReport run(RunnerMode mode, std::vector<RunnerTask> tasks, const std::string& module_loading = "") {
    if (!going()) return {};
    RunnerReport report = runner_.run(mode, std::move(tasks), module_loading);
    run_.seconds += report.seconds;
    if (!report.foreign.empty()) {
      failure_ =
          fmt::format("the process loaded {} from outside the cell, so its timings would not be the cell's",
                      fmt::join(report.foreign, ", "));
    }
    // Eager loading may ask for more memory, or more libraries, than the workload needs.
    if (mode == RunnerMode::startup) return report;
    if (failure_.empty()) failure_ = report.cell_problem;
    run_.not_run_reason = report.device_problem;
    if (run_.gpu.sm.empty()) run_.gpu.sm = report.sm;
    for (const std::string& name : report.loaded) add_new(run_.loaded_libraries, name);
    for (const std::string& name : report.absent) add_new(run_.absent_libraries, name);
    for (const std::string& text : report.warnings) warn(text);
    if (report.other_processes > 0) warn("another process was using the GPU");
    return report;
  }

  // Of the cases that ran, the shortest first: a long one then finds its kernels loaded, and needs no
  // warm-up.
  std::vector<RunnerTask> timing_tasks(std::vector<size_t> indices) const {
    std::erase_if(indices, [&](size_t i) { return run_.cases[i].status != CaseStatus::ok; });
    std::ranges::stable_sort(indices, {}, [&](size_t i) { return kernel_time(surveyed_[i]); });
    std::vector<RunnerTask> tasks;
    std::set<std::string_view> loaded;
    for (const size_t i : indices) {
      const Case& work = suite_.cases[i];
      bool all_loaded = true;
      for (const KernelTime& kernel : surveyed_[i].kernels) {
        // The runner loads these with a few steps.
        const bool in_each_step = kernel.launches >= std::max<int64_t>(work.rnn.sequence, many_launches);
        if (loaded.insert(kernel.symbol).second && !in_each_step) all_loaded = false;
      }
      // Except in an RNN, the runner sees for itself whether loading delayed the first run.
      const double time = kernel_time(surveyed_[i]);
      const bool warm = work.op == Op::rnn ? all_loaded && time > long_rnn_us : time > long_case_us;
      tasks.push_back({i, work, surveyed_[i].choice, warm});
    }
    return tasks;
  }

  // Each kernel is loaded by the shortest case that has it. A long case would cost as much as it saves.
  std::optional<CellRunner::StandbyPlan> standby_plan() const {
    std::vector<size_t> all(suite_.cases.size());
    std::iota(all.begin(), all.end(), size_t{0});
    CellRunner::StandbyPlan plan;
    std::set<std::string_view> loaded;
    for (RunnerTask& task : timing_tasks(all)) {
      plan.turn_seconds += task.work.time_limit_seconds;
      if (task.warm && task.work.op != Op::rnn) continue;
      const size_t before = loaded.size();
      for (const KernelTime& kernel : surveyed_[task.index].kernels) loaded.insert(kernel.symbol);
      if (loaded.size() > before) plan.loaders.push_back(std::move(task));
    }
    if (!going() || plan.turn_seconds == 0) return std::nullopt;
    return plan;
  }

  void add_samples(const CaseOutcome& outcome, CaseResult& result) {
    const bool ran = outcome.status == CaseStatus::ok && !outcome.samples_us.empty();
    if (!ran || outcome.algorithm != result.algorithm) {
      result.status = CaseStatus::failed;
      result.reason = ran ? fmt::format("cuDNN chose {} in one process and {} in another", result.algorithm,
                                        outcome.algorithm)
                          : "it ran at first, and failed while being timed: " + outcome.reason;
      result.samples_us.clear();
      result.launch_us.clear();
      return;
    }
    result.samples_us.push_back(outcome.samples_us);
    if (!outcome.gated) result.includes_launching = true;
    if (outcome.launch_us) result.launch_us.push_back(*outcome.launch_us);
    for (const std::string& note : outcome.notes) add_new(result.notes, note);
    run_.throttled_samples += outcome.throttled_samples;
    if (outcome.min_clock_mhz == 0) return;
    const int lowest = run_.min_sm_clock_mhz;
    run_.min_sm_clock_mhz = lowest == 0 ? outcome.min_clock_mhz : std::min(lowest, outcome.min_clock_mhz);
    run_.max_sm_clock_mhz = std::max(run_.max_sm_clock_mhz, outcome.max_clock_mhz);
  }

  // The suite's first case of each operation: the same in every cell, so that their start-ups compare.
  std::vector<RunnerTask> startup_tasks() {
    std::vector<RunnerTask> tasks;
    for (size_t op = 0; op < enum_names(Op{}).size(); ++op) {
      const auto found = std::ranges::find(suite_.cases, static_cast<Op>(op), &Case::op);
      if (found == suite_.cases.end() || !going()) continue;
      RunnerTask task{static_cast<size_t>(found - suite_.cases.begin()), *found};
      if (run_.cases[task.index].status != CaseStatus::ok) {
        warn(fmt::format("start-up was not measured, since its case '{}' does not run", found->name));
        return {};
      }
      if (task.work.conv.search == Search::exhaustive) task.work.conv.search = Search::heuristic;
      tasks.push_back(std::move(task));
    }
    return tasks;
  }

  const BuiltCell& cell_;
  const Suite& suite_;
  CellRunner runner_;
  std::vector<CaseOutcome> surveyed_;
  std::vector<double> seconds_;
  GpuRun run_;
  std::string failure_;
};

void survey_all(const std::vector<std::unique_ptr<SuiteTimer>>& timers) {
  Progress progress("Trying the cases", timers.size(), Progress::Unit::items);
  // Later readings would show the load of our own last process.
  std::optional<int> first_utilization;
  for (auto timer = timers.begin(); timer != timers.end(); ++timer) {
    const auto twin = std::find_if(timers.begin(), timer, [&](const auto& other) {
      return other->going() && other->cell().cudnn_version == (*timer)->cell().cudnn_version;
    });
    const std::optional<int> utilization = (*timer)->survey(twin != timer ? twin->get() : nullptr);
    if (!first_utilization) first_utilization = utilization;
    progress.advance();
  }
  if (first_utilization.value_or(0) < busy_percent) return;
  for (const auto& timer : timers) {
    timer->warn(fmt::format("the GPU was {}% busy before the first case", *first_utilization));
  }
}

}  // namespace

std::vector<workload::CellBench> bench_suite(const std::vector<BuiltCell>& cells, const Suite& suite,
                                             const Backend& backend, const workload::GpuDevice& device,
                                             const workload::BenchOptions& options) {
  if (cells.empty()) return {};
  spdlog::info("{} {} in {} on {}", options.processes > 0 ? "Timing" : "Checking",
               count_of(suite.cases.size(), "case"), count_of(cells.size(), "cell"), device.gpu.name);
  std::vector<std::unique_ptr<SuiteTimer>> timers;
  for (const BuiltCell& cell : cells) {
    timers.push_back(std::make_unique<SuiteTimer>(cell, suite, backend, device));
    if (!options.logs.empty()) timers.back()->runner().log_calls_into(options.logs / cell.id);
  }
  survey_all(timers);
  std::vector<CellRunner*> runners;
  for (const auto& timer : timers) runners.push_back(&timer->runner());
  Lineup lineup(runners, options);
  std::vector<workload::CellBench> results = workload::take_turns(
      {std::move_iterator(timers.begin()), std::move_iterator(timers.end())}, suite.cases.size(),
      /*startup_rounds=*/1, options, [&](std::span<const size_t> turns) { lineup.before(turns); });
  for (workload::CellBench& cell : results)
    cell.run.seconds += lineup.seconds() / static_cast<double>(results.size());
  return results;
}

}  // namespace matrix::bench
