#include <spdlog/spdlog.h>

#include "ci/bundle/node.hpp"
#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/system/interrupt.hpp"
#include "matrix/report/report.hpp"

namespace matrix::cli {
namespace {

struct BenchFlags {
  fs::path bundle;
  std::optional<fs::path> out;
  std::optional<fs::path> part;
  ci::Shard shard;
  unsigned processes = workload::BenchOptions().processes;
  bool json = false;
};

// A file appears only if another attempt could do no better.
ExitStatus write_part(const ci::NodeRun& node, const fs::path& file) {
  if (!node.problem.empty()) throw EnvironmentError("{}", node.problem);
  // A scheduler that ends a job may reach the benchmark a moment before it reaches this process.
  if (pipeline::exit_status_of(node.results) != exit_ok) sleep_unless_interrupted(1);
  throw_if_interrupted();
  write_file(file, results_json(node.results));
  return exit_ok;
}

ExitStatus bench_here(const BenchFlags& flags) {
  if (flags.part && (flags.out || flags.json))
    throw InputError("--part takes the place of --out and --format");
  const ci::Bundle bundle(flags.bundle);
  const fs::path folder = flags.part ? "" : writable_folder(flags.out.value_or("reports/runs/bench"));
  if (!flags.part && fs::equivalent(folder, flags.bundle))
    throw InputError("--out: name a folder other than the bundle");

  ci::NodeRun node = ci::bench_bundle(bundle, flags.shard, {.processes = static_cast<int>(flags.processes)});
  if (flags.part) return write_part(node, *flags.part);
  // A cell that failed to build has been reported by the job that built it.
  const bool failed = !node.results.cells.empty() && pipeline::exit_status_of(node.results) != exit_ok;
  const pipeline::Build build{.results = ci::with_other_shards(bundle, flags.shard, std::move(node.results)),
                              .logs = bundle.logs()};
  pipeline::write_outputs(build, folder);

  print(flags.json
            ? results_json(build.results)
            : report::terminal_summary(build.results, recommend::default_goal(build.results), {{folder}}));
  spdlog::info("wrote {}", (folder / "report.html").string());
  if (!node.problem.empty()) spdlog::error("{}", node.problem);
  return failed || !node.problem.empty() ? exit_environment_failed : exit_ok;
}

}  // namespace

Action declare_bench(Subcommand& command) {
  const auto flags = std::make_shared<BenchFlags>();
  command.value({"bundle", "BUNDLE", "A folder that 'matrix bundle' made", true},
                Subcommand::into(flags->bundle));
  command.value({"-o,--out", "DIR", "Write the results here (default: reports/runs/bench)"},
                Subcommand::into(flags->out));
  command.value({"--shard", "I/N", "Time the I-th of N shares, counting from 1; 'matrix report' merges them"},
                [flags](const std::string& typed) { flags->shard = ci::parse_shard(typed); });
  command.value({"--processes", "N", "The least number of processes that time each case (default 3)"},
                Subcommand::positive_number(flags->processes));
  command.value({"--part", "FILE",
                 "For a scheduler: write just the shard's cells, and nothing if the node is at fault"},
                Subcommand::into(flags->part));
  declare_format(command, flags->json);
  command.examples({"bundle/bin/matrix bench bundle --out h100",
                    "CUDA_VISIBLE_DEVICES=0,1 matrix bench bundle --shard 2/4 --out shard-2"});
  return [flags] { return bench_here(*flags); };
}

}  // namespace matrix::cli
