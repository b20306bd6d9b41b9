#include "cli/argument_kind.hpp"
#include "cli/commands.hpp"
#include "cli/package_argument.hpp"
#include "core/formats/json.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::cli {
namespace {

struct InspectFlags {
  std::vector<std::string> inputs;
  PackageFlags shared;
  std::vector<std::string> filters;
  bool check = false;
  bool thorough = false;
  bool savings = false;
  bool here = false;
  bool with_dependencies = false;
};

// Fills in the GPUs and the driver that the user did not name.
package::Machine describe_machine(check::Limits& limits) {
  package::Machine machine = package::this_machine();
  const workload::FoundGpus found = workload::find_gpus();
  machine.assumes_driver = found.devices.empty();
  if (found.devices.empty() && limits.gpus.empty()) machine.no_gpu_reason = found.reason;
  for (const Arch gpu : limits.gpus) machine.gpus.push_back(gpu_name(gpu));
  const bool named = !limits.gpus.empty();
  for (const workload::GpuDevice& device : workload::one_of_each_model(found.devices)) {
    if (!limits.driver) limits.driver = Version::of(machine.driver = device.gpu.driver);
    if (named) break;
    machine.gpus.push_back(device.gpu.name);
    package::add_gpu(parse_arch(device.gpu.sm.empty() ? device.gpu.name : device.gpu.sm), limits.gpus);
    prefer_gpu_name(device.gpu.name);
  }
  if (machine.driver.empty()) machine.driver = limits.driver.value_or(Version()).text();
  return machine;
}

ExitStatus inspect(const InspectFlags& flags) {
  for (const auto& path : flags.inputs) refuse_results(path, "report");
  flags.shared.output.check({flags.inputs.begin(), flags.inputs.end()});
  // A project's own limits are for what it ships, not for this machine.
  check::Limits limits =
      flags.here && !flags.shared.config ? flags.shared.typed_limits : flags.shared.limits();
  std::vector<std::string> inputs = flags.inputs;
  package::Context context;
  package::Machine machine;
  if (flags.here) {
    context.machine = &(machine = describe_machine(limits));
    if (const auto installation = inputs.size() == 1 ? package::find_installation(inputs[0]) : std::nullopt) {
      inputs = {installation->folders.begin(), installation->folders.end()};
      std::tie(machine.python, context.only_package) = std::pair(installation->python, installation->package);
    }
  }
  const bool page = flags.shared.output.wants(Format::html) && !flags.here;
  WeighedReading reading(inputs, limits.gpus, flags.savings, page);
  const binary::Depth depth = flags.thorough ? binary::Depth::thorough : binary::Depth::kernels;
  // Left for the exit to free, which is quicker than freeing each kernel's name.
  static binary::Package& package =
      *new binary::Package(read_package_arguments(inputs, depth, reading.visitor()));
  if (inputs != flags.inputs) package.name = flags.inputs.front();
  std::optional<binary::Package> dependencies;
  if (flags.with_dependencies) context.dependencies = &dependencies.emplace(read_dependencies(package));
  package::Summary summary =
      package::summarise(package, {.limits = limits,
                                   .list_kernels = flags.shared.list_kernels || !flags.filters.empty(),
                                   .filters = flags.filters,
                                   .context = context});
  if (flags.savings || page) summary.savings = reading.meter.savings(package);
  flags.shared.write([&](Format format) {
    package::PrintOptions printing = flags.shared.print_options(format, flags.inputs);
    printing.savings_first = flags.savings;
    if (flags.with_dependencies) printing.limits.emplace_back("--with-dependencies");
    if (format == Format::json) return json_text(as_json(summary));
    return format == Format::html
               ? package::summary_html(
                     summary, page ? reading.sizes.views(package) : std::vector<TreemapView>(), printing)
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
  command.flag(
      "--here", flags->here,
      "Say whether it would run on this machine. FILE may be an environment, or an installed package's name");
  command.flag("--with-dependencies", flags->with_dependencies,
               "Download what a wheel depends on, and check the symbols that it takes from those");
  command.flag("--savings", flags->savings,
               "Show what each cut would save, and the largest kernel templates");
  command.flag("--thorough", flags->thorough, "Read all the GPU code, not only its names, to find damage");
  command.examples({"matrix inspect libtorch_cuda.so",
                    "matrix inspect app.whl --gpu A100,H100 --size-budget pypi --check",
                    "matrix inspect .venv --here", "matrix inspect libcudnn_static.a --filter 'dgrad*fp16'"});
  return [flags] { return inspect(*flags); };
}

}  // namespace matrix::cli
