#include <csignal>

#include <spdlog/spdlog.h>

#include "ci/gates/gate_output.hpp"
#include "ci/slurm/slurm_run.hpp"
#include "cli/commands.hpp"
#include "cli/gate_flags.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/results/samples.hpp"
#include "matrix/judge/judge.hpp"
#include "matrix/pipeline/timing.hpp"
#include "matrix/report/report.hpp"
#include "workload/logs/logs_text.hpp"

namespace matrix::cli {
namespace {

enum class Executor { local, slurm };
constexpr auto enum_names(Executor /*unused*/) {
  return std::array{"local", "slurm"};
}

struct RunOptions {
  pipeline::PlanOptions plan;
  std::optional<fs::path> out;
  unsigned processes = workload::BenchOptions().processes;
  Executor executor = Executor::local;
  ci::CheckOptions checks;
  bool no_bench = false;
  bool keep_payloads = false;
  bool json = false;
};

// In a folder of their own, so that they neither replace a whole run's results nor reach its gates and
// history.
void keep_finished_timings(pipeline::Build& build, const Suite& suite, const fs::path& folder) {
  const auto timed = [](const CellResult& cell) {
    return std::ranges::any_of(cell.timings, has_measurements);
  };
  if (std::ranges::none_of(build.results.cells, timed)) return;
  pipeline::mark_not_timed(build.results, "the run was interrupted");
  judge::judge(build.results, suite);
  pipeline::write_outputs(build, folder);
  spdlog::warn("the timings so far are in {}", (folder / "report.html").string());
}

ExitStatus run(const RunOptions& options) {
  const pipeline::Plan plan = pipeline::make_plan(options.plan);
  if (options.executor == Executor::slurm && !options.no_bench)
    plan::require_host_cpu(plan.matrix, "--executor slurm");
  prefer_gpu_names(plan.matrix.spellings);
  const Suite suite = pipeline::suite_of(plan.matrix);
  const fs::path folder = writable_folder(options.out.value_or("reports/runs" / plan.matrix.file.stem()));
  ci::validate(options.checks);
  // A reader of the output that has gone must not end the run. Children do not inherit a handler.
  std::signal(SIGPIPE, [](int /*signal*/) {});
  std::optional<ci::SlurmRun> slurm;
  if (options.executor == Executor::slurm && !options.no_bench) slurm.emplace(plan.matrix.slurm, folder);
  Store store;

  pipeline::PlanOptions building = options.plan;
  building.out = folder;
  std::string why_not_timed = options.no_bench ? "--no-bench was given" : "";
  if (!options.no_bench && !slurm && !plan.matrix.project) why_not_timed = workload::find_gpus().reason;
  building.sizes_only = !why_not_timed.empty() && !options.keep_payloads;
  building.timed_here = !options.no_bench && !slurm;
  pipeline::Build build = pipeline::build_plan(plan, building, store);
  const workload::BenchOptions timing{.processes = static_cast<int>(options.processes)};
  pipeline::copy_wheels(build, folder);
  // A program runs without a GPU too, which shows whether it loads.
  if (!why_not_timed.empty() && (options.no_bench || !plan.matrix.program)) {
    pipeline::mark_not_timed(build.results, why_not_timed);
  } else if (slurm) {
    slurm->time(build, suite, timing);
  } else {
    try {
      pipeline::time_build(build, suite, timing);
    } catch (const Interrupted&) {
      keep_finished_timings(build, suite, folder / "interrupted");
      throw;
    }
  }
  pipeline::write_outputs(build, folder);
  const auto [goal, gates] = ci::record_and_check(build.results, folder, options.checks);
  const bool complete = !slurm || slurm->finish();

  if (options.json) {
    print(results_json(build.results));
  } else {
    // What was asked for comes first: the gates' verdict, or what a log's differences cost.
    if (gates) print(ci::gates_text(*gates, false) + "\n");
    for (const logs::Explanation& each : logs::explain_factors(build.results))
      print(logs::explanation_text(each) + "\n");
    print(report::terminal_summary(build.results, goal, {{folder}}));
  }
  spdlog::info("wrote {}", (folder / "report.html").string());
  if (gates && !gates->passed) {
    if (options.json) spdlog::error("the gates failed; see {}", (folder / "gates.md").string());
    return exit_check_failed;
  }
  return complete ? pipeline::exit_status_of(build.results) : exit_environment_failed;
}

}  // namespace

Action declare_run(Subcommand& command) {
  const auto options = std::make_shared<RunOptions>();
  declare_plan_flags(command, options->plan);
  command.value({"-o,--out", "DIR", "Write the results here (default: reports/runs/MATRIX)"},
                Subcommand::into(options->out));
  command.value({"--suite", "SUITE", "Time this suite, not the matrix's"},
                Subcommand::into(options->plan.suite));
  command.value(
      {"--processes", "N", "Time each case in at least this many processes (default 3, which verdicts need)"},
      Subcommand::positive_number(options->processes));
  command.value({"-j,--jobs", "N", "Build this many cells at once (default: what cores and memory allow)"},
                Subcommand::positive_number(options->plan.jobs));
  command.flag("--rebuild", options->plan.rebuild, "Build every cell again, whatever the store holds");
  command.flag("--no-bench", options->no_bench, "Build and measure sizes, but time nothing");
  command.flag("--keep-payloads", options->keep_payloads,
               "Keep large payloads in the store, even if nothing is timed");
  command.value(
      {"--executor", "NAME", "Where cells are timed: local (default), or slurm as the matrix's 'slurm' says"},
      Subcommand::into(options->executor));
  declare_check_flags(command, options->checks);
  declare_format(command, options->json);
  command.examples({"matrix run", "matrix run cuda11", "matrix run --axis cudnn=9.14,9.19 -- python train.py",
                    "matrix run local --only link=dynamic --only link=no-heuristic",
                    "matrix run my.yaml --accept-nvidia-license --lock my.lock --out results"});
  return [options] { return run(*options); };
}

}  // namespace matrix::cli
