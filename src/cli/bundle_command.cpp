#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "run/bundle_writer.hpp"
#include "run/shards.hpp"
#include "run/timing.hpp"
#include "support/json.hpp"
#include "support/units.hpp"

namespace matrix::cli {
namespace {

struct BundleFlags {
  run::PlanOptions plan;
  fs::path out;
  bool json = false;
};

ExitStatus make_bundle(const BundleFlags& flags) {
  const run::Plan plan = run::make_plan(flags.plan);
  plan::require_host_cpu(plan.matrix, "a bundle");
  const Suite suite = run::suite_of(plan.matrix);
  run::check_bundle_folder(flags.out);
  Store store;

  run::Build build = run::build_plan(plan, flags.plan, store);
  run::mark_not_timed(build.results, "no results of 'matrix bench' are merged in");
  const run::BundleWriter writer(build, suite);
  writer.write(flags.out);

  const auto built =
      static_cast<size_t>(std::ranges::count(build.results.cells, CellStatus::ok, &CellResult::status));
  const size_t groups = run::baseline_groups(build.results).size();
  if (flags.json) {
    print(json_text({{"format", run::bundle_format},
                     {"cells", built},
                     {"most_shards", groups},
                     {"stored_bytes", writer.stored_bytes()},
                     {"cell_bytes", writer.cell_bytes()}}));
  } else {
    print(
        fmt::format("{} of {} built, for up to {}; their {} of files are stored in {}.\nOn a GPU node: {}\n",
                    built, count_of(build.results.cells.size(), "cell"), count_of(groups, "shard"),
                    format_bytes(writer.cell_bytes()), format_bytes(writer.stored_bytes()),
                    shell_join({flags.out / "bin/matrix", "bench", flags.out, "--out", "results"})));
  }
  return run::exit_status_of(build.results);
}

}  // namespace

Action declare_bundle(Subcommand& command) {
  const auto flags = std::make_shared<BundleFlags>();
  declare_plan_flags(command, flags->plan);
  command.value({"-o,--out", "DIR", "The bundle: a new folder, or an older bundle to replace", true},
                Subcommand::into(flags->out));
  command.value({"--suite", "SUITE", "Pack this suite, not the matrix's"},
                Subcommand::into(flags->plan.suite));
  command.value({"-j,--jobs", "N", "Build this many cells at once"},
                Subcommand::positive_number(flags->plan.jobs));
  declare_format(command, flags->json);
  command.examples({"matrix bundle nightly.yaml --out bundle"});
  return [flags] { return make_bundle(*flags); };
}

}  // namespace matrix::cli
