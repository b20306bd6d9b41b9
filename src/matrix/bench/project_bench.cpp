#include "matrix/bench/project_bench.hpp"

#include <chrono>

#include <spdlog/spdlog.h>

#include "core/results/samples.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "matrix/bench/benchmark_output.hpp"
#include "matrix/bench/cell_swap.hpp"
#include "matrix/bench/library_path.hpp"
#include "matrix/bench/scratch_folder.hpp"
#include "workload/program/python.hpp"
#include "workload/program/trace.hpp"
#include "workload/program/turns.hpp"

namespace matrix::bench {
namespace {

Gpu this_cpu() {
  for (const auto& line : split(read_file("/proc/cpuinfo"), '\n')) {
    if (line.starts_with("model name"))
      return {fmt::format("CPU: {}", trim(line.substr(line.find(':') + 1)))};
  }
  return {"CPU"};
}

const PrintedCase* find_time(const std::vector<PrintedCase>& printed, std::string_view name) {
  const auto found = std::ranges::find_if(
      printed, [&](const PrintedCase& each) { return same_word(each.name, name) && each.error.empty(); });
  return found == printed.end() ? nullptr : &*found;
}

// The whole benchmark is its one part.
class ProjectTimer final : public workload::CellTimer {
 public:
  ProjectTimer(const BuiltCell& cell, const Backend& backend,
               const std::optional<workload::GpuDevice>& device)
      : cell_(&cell),
        backend_(&backend),
        benchmark_(cell.benchmark.value()),
        libraries_(cell, backend),
        swap_(cell, cell.python_folder.empty() ? std::vector<fs::path>()
                                               : workload::nvidia_folders_in({cell.python_folder})) {
    run_.gpu = device ? device->gpu : this_cpu();
    if (device) uuid_ = device->uuid;
  }

  const BuiltCell& cell() const override { return *cell_; }

  void time(const std::vector<size_t>& /*parts*/) override {
    if (benchmark_.command.empty() || !going()) return;
    const double before = run_.seconds;
    const auto printed = run(benchmark_.command, "benchmark", {});
    seconds_ = run_.seconds - before;
    if (going() && printed.empty()) {
      failure_ =
          "its benchmark printed no result; expected lines such as 'my case: 12.5 ms', or Google Benchmark's "
          "JSON";
    }
    for (const PrintedCase& each : printed) add(each);
    ++processes_;
  }

  std::span<const CaseResult> cases_of(size_t /*part*/) const override {
    return std::span(run_.cases).first(going() ? run_.cases.size() : 0);
  }

  double seconds_to_time(size_t /*part*/) const override { return seconds_; }

  void measure_startup(const std::string& module_loading) override {
    if (benchmark_.startup.empty() || !going()) return;
    // With the driver's cache of compiled PTX, every start but the first would hide that cost.
    const auto printed = run(benchmark_.startup, "start-up command",
                             {{"CUDA_MODULE_LOADING", module_loading}, {"CUDA_CACHE_DISABLE", "1"}});
    const PrintedCase* const load = find_time(printed, "load");
    if (going() && load == nullptr) failure_ = "its start-up command printed no line such as 'load: 12.5 ms'";
    if (!going()) return;
    StartupTimes& times = startups_[lower(module_loading)];
    times.load.push_back(median(load->samples_us) / 1000);
    if (const PrintedCase* const call = find_time(printed, "first-call")) {
      times.first_call.push_back(median(call->samples_us) / 1000);
    }
  }

  workload::CellBench finish() override {
    if (going()) conclude();
    workload::CellBench bench{going() ? run_ : GpuRun{.gpu = run_.gpu, .not_run_reason = failure_}, failure_};
    swap_.describe(bench);
    return bench;
  }

 private:
  void conclude() {
    if (!uuid_.empty() && !run_.cases.empty()) name_kernels();
    for (CaseResult& result : run_.cases) {
      if (result.status == CaseStatus::ok && result.samples_us.size() < processes_) {
        result.status = CaseStatus::failed;
        result.reason =
            fmt::format("only {} of {} printed it", result.samples_us.size(), count_of(processes_, "run"));
      }
      if (result.status != CaseStatus::ok) result.samples_us.clear();
    }
    for (const auto& [loading, times] : startups_) {
      run_.startup.push_back(
          {loading, median(times.load), times.first_call.empty() ? 0 : median(times.first_call)});
    }
  }

  // In milliseconds, one for each process.
  struct StartupTimes {
    std::vector<double> load;
    std::vector<double> first_call;
  };

  bool going() const { return failure_.empty(); }

  Job job_for(const std::string& script, std::map<std::string, std::string> environment,
              const fs::path& folder) const {
    environment["LD_LIBRARY_PATH"] = libraries_.value();
    environment["MATRIX_SHIPPED"] = environment["MATRIX_TOOLS"] = folder;
    // An unpacked wheel lies there, and must come before an installed copy.
    const auto python_path = backend_->image().empty() ? environment_variable("PYTHONPATH") : std::nullopt;
    environment["PYTHONPATH"] =
        (contains(folder.string(), ":") ? "." : folder.string()) + (python_path ? ":" + *python_path : "");
    environment.insert(benchmark_.environment.begin(), benchmark_.environment.end());
    environment.merge(swap_.variables());
    // A container would be handed this machine's.
    for (const char* name : {"LD_PRELOAD", "LD_AUDIT", "GLIBC_TUNABLES"}) {
      if (!backend_->image().empty()) environment.try_emplace(name);
    }
    const fs::path& packages = cell_->python_folder;
    const std::string entering =
        packages.empty() ? "" : workload::entering_environment(packages, folder / ".environment");
    std::vector<fs::path> readable = libraries_.readable();
    std::ranges::copy(swap_.readable(), std::back_inserter(readable));
    return {.command = {.arguments = {"sh", "-ec", entering + script},
                        .environment = std::move(environment),
                        .folder = folder,
                        .timeout_seconds = benchmark_.time_limit_seconds,
                        .on_errors = [](std::string_view /*only its end is kept*/) {},
                        .ends_descendants = true},
            .readable = readable,
            .writable = {folder},
            .gpu = uuid_};
  }

  void watch_loader(const workload::Tracing& tracing, Job& job) const {
    tracing.watch_loader(job.command, {}, swap_.swaps());
    job.writable.push_back(tracing.folder());
  }

  std::vector<PrintedCase> run(const std::string& script, std::string_view what,
                               const std::map<std::string, std::string>& environment) {
    const ScratchFolder folder(*cell_);
    BenchmarkReader reader;
    Job job = job_for(script, environment, folder.path());
    job.command.on_output = [&](std::string_view block) { reader.add(block); };
    const workload::Tracing tracing(job.command, {}, /*kernels=*/false);
    watch_loader(tracing, job);
    try {
      const auto start = std::chrono::steady_clock::now();
      const ProcessResult result = backend_->run(job);
      if (workload::Tracing::should_run_again(result)) return run(script, what, environment);
      run_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (const std::string foreign = swap_.check(tracing.read(), result.ok()); !foreign.empty()) {
        failure_ = fmt::format("its {} is not timed, since {}", what, foreign);
      } else if (const std::string name = folder.changed_original(); !name.empty()) {
        failure_ =
            fmt::format("its {} wrote to {}, which later runs are given too; write to a copy", what, name);
      } else if (!result.ok()) {
        const std::string said(trim(
            without_credentials(last_lines(trim(result.errors).empty() ? result.output : result.errors, 5))));
        failure_ = fmt::format(
            "its {} {}{}", what, result.ending(),
            said.empty() ? ""
                         : ": " + libraries_.shareable(replace_all(said, (folder.path() / "").string(), "")));
      }
      if (!going()) return {};
      auto printed = reader.finish();
      if (reader.passed_over > 0 && !std::exchange(warned_, true)) {
        spdlog::warn("{}: its {} printed {} with a number that is not read as a time, such as '{}'",
                     cell_->id, what, count_of(reader.passed_over, "line"), reader.first_passed_over);
      }
      return printed;
    } catch (const InputError& error) {
      failure_ = fmt::format("the output of its {} cannot be read: {}", what, error.what());
      return {};
    }
  }

  // In a run of its own, since tracing slows each launch.
  void name_kernels() {
    const ScratchFolder folder(*cell_);
    Job job = job_for(benchmark_.command, {}, folder.path());
    job.command.on_output = job.command.on_errors;

    const workload::Tracing tracing(job.command, cell_->tools_folder);
    watch_loader(tracing, job);
    const ProcessResult result = backend_->run(job);
    workload::Trace trace = tracing.read();
    if (!result.ok()) trace.problem = "the traced run " + result.ending();
    std::ranges::stable_sort(trace.kernels, std::greater(), &KernelTime::microseconds);
    for (CaseResult& each : run_.cases) {
      if (trace.problem.empty()) each.kernels = trace.kernels;
      each.notes.push_back(trace.problem.empty() ? "its kernels are those of the whole benchmark"
                                                 : "its kernels are not known: " + trace.problem);
    }
  }

  void add(const PrintedCase& printed) {
    const auto [place, is_new] = places_.try_emplace(printed.name, run_.cases.size());
    if (is_new) run_.cases.push_back({.name = printed.name, .status = CaseStatus::ok});
    CaseResult& result = run_.cases[place->second];
    if (printed.error.empty()) {
      result.samples_us.push_back(printed.samples_us);
    } else {
      result.status = printed.skipped ? CaseStatus::unsupported : CaseStatus::failed;
      result.reason = printed.error;
    }
  }

  const BuiltCell* cell_;
  const Backend* backend_;
  ProjectBenchmark benchmark_;
  LibraryPath libraries_;
  CellSwap swap_;
  std::string uuid_;
  GpuRun run_;
  std::string failure_;
  bool warned_ = false;
  size_t processes_ = 0;
  double seconds_ = 0;
  std::map<std::string, size_t> places_;
  // Lazy comes first, as it does for the built-in payload.
  std::map<std::string, StartupTimes, std::greater<>> startups_;
};

}  // namespace

std::vector<workload::CellBench> bench_project(const std::vector<BuiltCell>& cells, const Backend& backend,
                                               const std::optional<workload::GpuDevice>& device,
                                               const workload::BenchOptions& options) {
  if (cells.empty()) return {};
  spdlog::info("Running the project's benchmark in {}", count_of(cells.size(), "cell"));
  std::vector<std::unique_ptr<workload::CellTimer>> timers;
  for (const BuiltCell& cell : cells) timers.push_back(std::make_unique<ProjectTimer>(cell, backend, device));
  return workload::take_turns(timers, /*parts=*/1, /*startup_rounds=*/options.processes, options);
}

}  // namespace matrix::bench
