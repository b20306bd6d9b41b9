#include "cli/argument_kind.hpp"
#include "cli/commands.hpp"
#include "cli/package_argument.hpp"
#include "core/formats/json.hpp"
#include "package/prune/savings_meter.hpp"

namespace matrix::cli {
namespace {

struct InspectFlags {
  std::vector<std::string> inputs;
  PackageFlags shared;
  std::vector<std::string> filters;
  bool check = false;
  bool thorough = false;
  bool savings = false;
};

ExitStatus inspect(const InspectFlags& flags) {
  for (const auto& path : flags.inputs) refuse_results(path, "report");
  flags.shared.output.check({flags.inputs.begin(), flags.inputs.end()});
  const check::Limits limits = flags.shared.limits();
  prune::SavingsMeter meter;
  // Left for the exit to free, which is quicker than freeing each kernel's name.
  static const binary::Package& package = *new binary::Package(
      read_package_arguments(flags.inputs, flags.thorough ? binary::Depth::thorough : binary::Depth::kernels,
                             flags.savings ? meter.visitor() : binary::BinaryVisitor()));
  package::Summary summary =
      package::summarise(package, {.limits = limits,
                                   .list_kernels = flags.shared.list_kernels || !flags.filters.empty(),
                                   .filters = flags.filters});
  if (flags.savings) summary.savings = meter.savings(package);
  flags.shared.write([&](Format format) {
    const package::PrintOptions printing = flags.shared.print_options(format);
    if (format == Format::json) return json_text(as_json(summary));
    return format == Format::html ? package::summary_html(summary, printing)
                                  : package::summary_text(summary, printing);
  });
  if (!package.unreadable.empty()) throw InputError("{}: {}", package.name, package.unreadable.front().error);
  const auto is_fault = [](const Problem& finding) { return finding.severity != Severity::note; };
  return flags.check && std::ranges::any_of(summary.findings, is_fault) ? exit_check_failed : exit_ok;
}

}  // namespace

Action declare_inspect(Subcommand& command) {
  const auto flags = std::make_shared<InspectFlags>();
  command.value({"input", "FILE", "Wheels, libraries, folders, images or pip requirements that ship together",
                 true, true},
                Subcommand::appended_to(flags->inputs));
  flags->shared.declare(command, "Check what runs on these GPUs");
  command.value({"--filter", "PATTERN", "List only kernels whose name or family holds this; * is any text",
                 false, true},
                Subcommand::appended_to(flags->filters));
  command.flag("--check", flags->check, "Exit with 1 if there is a warning or an error among the findings");
  command.flag("--savings", flags->savings,
               "Show what each cut would save, and the largest kernel templates");
  command.flag("--thorough", flags->thorough, "Read all the GPU code, not only its names, to find damage");
  command.examples({"matrix inspect libtorch_cuda.so",
                    "matrix inspect app.whl --gpu A100,H100 --size-budget pypi --check",
                    "matrix inspect libcudnn_static.a --filter 'dgrad*fp16'"});
  return [flags] { return inspect(*flags); };
}

}  // namespace matrix::cli
