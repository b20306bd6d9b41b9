#include "ci/bundle/bundle_writer.hpp"
#include "ci/bundle/shards.hpp"
#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/formats/json.hpp"
#include "core/text/units.hpp"
#include "matrix/pipeline/timing.hpp"

namespace matrix::cli {
namespace {

struct BundleFlags {
  pipeline::PlanOptions plan;
  fs::path out;
  bool json = false;
};

ExitStatus make_bundle(const BundleFlags& flags) {
  const pipeline::Plan plan = pipeline::make_plan(flags.plan);
  plan::require_host_cpu(plan.matrix, "a bundle");
  const Suite suite = pipeline::suite_of(plan.matrix);
  ci::check_bundle_folder(flags.out);
  Store store;

  pipeline::Build build = pipeline::build_plan(plan, flags.plan, store);
  pipeline::mark_not_timed(build.results, "no results of 'matrix bench' are merged in");
  const ci::BundleWriter writer(build, suite);
  writer.write(flags.out);

  const auto built =
      static_cast<size_t>(std::ranges::count(build.results.cells, CellStatus::ok, &CellResult::status));
  const size_t groups = ci::baseline_groups(build.results).size();
  if (flags.json) {
    print(json_text({{"format", ci::bundle_format},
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
  return pipeline::exit_status_of(build.results);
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
