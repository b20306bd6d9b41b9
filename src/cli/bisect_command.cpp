#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/text/units.hpp"
#include "matrix/bisect/bisect.hpp"
#include "matrix/bisect/bug_report.hpp"

namespace matrix::cli {
namespace {

struct BisectFlags {
  bisect::Request request{.folder = "reports/runs/bisect"};
  unsigned processes = workload::BenchOptions().processes;
  bool json = false;
};

ExitStatus run_bisect(BisectFlags flags, size_t words_after_dashes) {
  bisect::Request& request = flags.request;
  if (request.plan.typed.command.size() != words_after_dashes)
    throw InputError("a command of your own goes after --, and the range before it");
  if (request.plan.suite && words_after_dashes > 0) throw InputError("give --suite or a command, not both");
  request.processes = static_cast<int>(flags.processes);
  bisect::clear_bug_report(writable_folder(request.folder));
  Store store;
  const bisect::Bisection found = bisect::bisect(request, store);
  print(flags.json ? json_text(as_json(found)) : bisect::bisection_document(found).text());
  if (found.first_bad) spdlog::info("wrote {}, to attach to a bug report", request.folder.string());
  if (!found.first_bad) write_json(request.folder / "bisect.json", as_json(found));
  return found.first_bad && found.undecided.empty() ? exit_ok : exit_check_failed;
}

}  // namespace

Action declare_bisect(Subcommand& command) {
  const auto flags = std::make_shared<BisectFlags>();
  pipeline::PlanOptions& plan = flags->request.plan;
  command.value({"range", "AXIS=GOOD..BAD",
                 "An NVIDIA library or a Python package, and a good and a bad version", true},
                [flags](const std::string& typed) { flags->request.range = bisect::parse_range(typed); });
  command.value({"command", "-- COMMAND",
                 "Your own program. Without a GPU, its exit status judges; 125 skips a release", false, true},
                Subcommand::appended_to(plan.typed.command));
  command.value({"--suite", "SUITE", "Judge by this suite (default, with no command: regressions)"},
                Subcommand::into(plan.suite));
  command.value({"--axis", "NAME=VALUE", "Hold another axis at this value: cuda=12.8", false, true},
                Subcommand::appended_to(plan.typed.axes));
  declare_program_flags(command, plan.typed);
  declare_slowdown(command, "the bad end, in any case,", flags->request.slowdown);
  command.value({"--processes", "N", "Time each release in at least this many processes (default 3)"},
                Subcommand::positive_number(flags->processes));
  command.flag("--all", flags->request.all, "Try every release, which shows a fault that comes and goes");
  command.value(
      {"--source", "NAME[:VERSION]=WHERE", "Take cuda or cudnn from a registry, path or URL", false, true},
      Subcommand::appended_to(plan.sources));
  declare_network_flags(command, plan.provision.network);
  command.value({"-o,--out", "DIR", "Write the bug report here (default: reports/runs/bisect)"},
                Subcommand::into(flags->request.folder));
  declare_format(command, flags->json);
  command.examples({"matrix bisect cudnn=9.13..9.19 -- python train.py",
                    "matrix bisect cudnn=9.1..9.19 --axis cuda=12.8 --suite model.yaml",
                    "matrix bisect torch=2.8..2.11 --requirement numpy -- python check.py"});
  return [flags, words = command.words_after_dashes()] { return run_bisect(*flags, words); };
}

}  // namespace matrix::cli
