#include "check/timing/statistics.hpp"
#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "matrix/search/search_matrix.hpp"
#include "matrix/search/search_text.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::cli {

Action declare_search(Subcommand& command) {
  struct Options {
    search::SearchRequest request;
    bool relink = false;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  search::SearchGoal& goal = options->request.goal;
  declare_plan_flags(command, options->request.plan);
  command.value({"--suite", "SUITE", "The workload, if not the matrix's suite"},
                Subcommand::into(options->request.plan.suite));
  declare_gpus(command, "The GPUs that the package is for (default: the matrix's, else this machine's)",
               [&goal](Arch gpu) { goal.gpus.push_back(gpu.name()); });
  declare_slowdown(command, "the whole suite", goal.max_slowdown);
  declare_case_slowdown(command, goal.max_case_slowdown);
  command.value({"--processes", "N", "Time each finalist in this many processes (default 5, at least 3)"},
                Subcommand::positive_number(goal.processes));
  command.value({"--finalists", "N", "Run the whole suite on this many candidates (default 4)"},
                Subcommand::positive_number(goal.finalists));
  command.flag("--modify-nvidia-libraries", options->relink,
               fmt::format("Try `relink` too, if NVIDIA permits you. {}", prune::licence_restriction));
  command.value({"-o,--out", "DIR", "Write search.json and the report here"},
                Subcommand::into(options->request.out));
  declare_format(command, options->json);
  command.examples({"matrix search local --suite my-model.yaml --slowdown 2%",
                    "matrix search cuda11 --only cuda=11.8 --only cudnn=8.9.7 --gpu A100,A10"});
  return [options] {
    if (options->request.goal.processes < check::fewest_processes) {
      throw InputError("--processes: it takes {} to tell a slowdown from noise", check::fewest_processes);
    }
    if (options->relink) options->request.goal.modify_nvidia_libraries = true;
    Store store;
    const search::SearchResult result = search::search_matrix(options->request, store);
    print(options->json ? json_text(as_json(result)) : search::search_text(result));
    return exit_ok;
  };
}

}  // namespace matrix::cli
