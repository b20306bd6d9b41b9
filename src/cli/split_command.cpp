#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/cut_flags.hpp"
#include "cli/output_flags.hpp"
#include "package/text/prune_text.hpp"

namespace matrix::cli {
namespace {

struct SplitFlags {
  fs::path input;
  fs::path out;
  package::SplitOptions options;
  bool json = false;
  bool markdown = false;
};

}  // namespace

Action declare_split(Subcommand& command) {
  const auto flags = std::make_shared<SplitFlags>();
  package::SplitOptions& options = flags->options;
  command.value({"input", "WHEEL", "A wheel with code for several generations of GPUs", true},
                Subcommand::into(flags->input));
  command.value({"-o,--out", "DIR", "Write the wheels and their index into this folder", true},
                Subcommand::into(flags->out));
  command.value({"--as", "KIND",
                 "Tell the wheels apart by local version (default), by project name, or as variants: "
                 "version, name or variant"},
                Subcommand::into(options.scheme));
  declare_size_budget(command, "Write the fewest wheels that are each no larger",
                      [&options](const Budget& budget) { options.size_budget = budget.bytes; });
  command.value({"--url", "URL", "Where that folder will be served, for the install commands"},
                [&options](const std::string& typed) {
                  options.url = typed.substr(0, typed.find_last_not_of('/') + 1);
                });
  declare_cuts(command, "Write wheels only for these GPUs", options.cuts, options.overwrite);
  declare_format(command, flags->json, flags->markdown);
  command.examples({"matrix split app.whl --out wheels/ --url https://example.org/wheels --format markdown",
                    "matrix split app.whl --as name --size-budget pypi --out wheels/"});
  return [flags] {
    const package::SplitReport report = package::split_wheel(flags->input, flags->out, flags->options);
    print(flags->json ? json_text(as_json(report))
                      : package::split_text(report, flags->input, flags->options.cuts, flags->markdown));
    return report.out ? exit_ok : exit_check_failed;
  };
}

}  // namespace matrix::cli
