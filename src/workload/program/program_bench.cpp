#include "workload/program/program_bench.hpp"

#include "core/system/hash.hpp"
#include "core/text/strings.hpp"
#include "workload/program/turns.hpp"
#include "workload/program/window_watch.hpp"

namespace matrix::workload {
namespace {

// The whole program is its one part.
class ProgramTimer final : public CellTimer {
 public:
  ProgramTimer(const Command& command, const Replacements& replacements, std::vector<ProgramRun>& runs)
      : command_(command), replacements_(replacements), runs_(runs) {}

  void time(const std::vector<size_t>& /*parts*/) override {
    if (result_.status != CaseStatus::ok) return;
    const auto start = std::chrono::steady_clock::now();
    const ProgramRun& run = runs_.emplace_back(run_program(command_, replacements_));
    seconds_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!run.failure.empty()) {
      result_ = {.name = result_.name, .reason = run.failure, .kernels = run.trace.kernels};
      return;
    }
    add_gpu_time(run.trace, result_);
  }

  std::span<const CaseResult> cases_of(size_t /*part*/) const override { return {&result_, 1}; }
  double seconds_to_time(size_t /*part*/) const override { return seconds_; }
  // Each run measures its own start-up, under the user's own settings.
  void measure_startup(const std::string& /*module_loading*/) override {}
  const BuiltCell& cell() const override { return cell_; }
  CellBench finish() override { return {{.cases = {result_}}, ""}; }

 private:
  const Command& command_;
  const Replacements& replacements_;
  std::vector<ProgramRun>& runs_;
  BuiltCell cell_;
  CaseResult result_{.name = gpu_time_case, .status = CaseStatus::ok};
  double seconds_ = 0;
};

PrintedLines lines_of(const std::string& output) {
  constexpr size_t longest = 200;
  PrintedLines lines;
  for (const std::string& line : split(replace_all(output, "\r", "\n"), '\n'))
    ++lines[line.size() <= longest ? line : shortened(line, longest) + sha256(line)];
  return lines;
}

}  // namespace

ProgramRun run_program(const Command& command, const Replacements& replacements, const RunOptions& options) {
  Command traced = command;
  const Tracing tracing(traced, options.cupti_folder, options.kernels);
  tracing.watch_loader(traced, replacements, options.swaps);
  WindowWatch window(traced, options.window, tracing);
  const ProcessResult result = run_process(traced);
  const double seconds = window.seconds();
  if (Tracing::should_run_again(result)) return run_program(command, replacements, options);
  constexpr size_t kept_lines = 200;
  ProgramRun run{.output_sha256 = sha256(result.output),
                 .lines = lines_of(result.output),
                 .trace = tracing.read(),
                 .seconds = seconds,
                 .said = without_credentials(joined(
                     {last_lines(result.output, kept_lines), last_lines(result.errors, kept_lines)}, "\n")),
                 .status = result.status};
  if (!result.ok()) {
    const std::string said(trim(last_lines(trim(result.errors).empty() ? result.output : result.errors, 8)));
    run.failure = result.ending() + (said.empty() ? "" : ": " + without_credentials(said));
  } else if (!result.stopped && !window.awaited().empty()) {
    run.failure = fmt::format("never printed '{}', which marks the part to time", window.awaited());
  }
  return run;
}

void add_gpu_time(const Trace& trace, CaseResult& result) {
  // Autotuning tries other kernels each time, and those tell nothing.
  std::map<std::string_view, const KernelTime*> latest;
  double microseconds = 0;
  for (const KernelTime& kernel : trace.kernels) {
    latest[kernel.name] = &kernel;
    microseconds += kernel.microseconds;
  }
  if (result.samples_us.empty()) result.kernels = trace.kernels;
  std::erase_if(result.kernels, [&](const KernelTime& kernel) { return !latest.contains(kernel.name); });
  result.samples_us.push_back({trace.problem.empty() ? microseconds : 0});
}

std::vector<ProgramBench> bench_program(const Command& command, const std::vector<Replacements>& sides,
                                        const Gpu& gpu, const BenchOptions& options) {
  return bench_programs(std::vector(sides.size(), command), sides, gpu, options);
}

std::vector<ProgramBench> bench_programs(const std::vector<Command>& commands,
                                         const std::vector<Replacements>& sides, const Gpu& gpu,
                                         const BenchOptions& options) {
  std::vector<ProgramBench> benches(sides.size());
  std::vector<std::unique_ptr<CellTimer>> timers;
  for (size_t side = 0; side < sides.size(); ++side)
    timers.push_back(std::make_unique<ProgramTimer>(commands[side], sides[side], benches[side].runs));
  std::vector<CellBench> timed = take_turns(timers, /*parts=*/1, /*startup_rounds=*/0, options);
  for (size_t side = 0; side < sides.size(); ++side) {
    benches[side].run = std::move(timed[side].run);
    benches[side].run.gpu = gpu;
  }
  return benches;
}

}  // namespace matrix::workload
