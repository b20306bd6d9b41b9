#include "check/code/allow_list.hpp"
#include "cli/argument_kind.hpp"
#include "cli/commands.hpp"
#include "cli/package_argument.hpp"
#include "core/formats/json.hpp"
#include "core/text/text_file.hpp"

namespace matrix::cli {
namespace {

struct DiffFlags {
  std::string reference;
  std::string candidate;
  PackageFlags shared;
  std::vector<std::string> allow_lists;
};

ExitStatus diff(const DiffFlags& flags) {
  for (const auto& path : {flags.reference, flags.candidate}) refuse_results(path, "compare");
  flags.shared.output.check({flags.reference, flags.candidate});
  check::Limits limits = flags.shared.limits();
  for (const auto& file : flags.allow_lists)
    std::ranges::move(check::parse_allow_list(read_text(file), file), std::back_inserter(limits.accept));
  const binary::Package reference = read_package_arguments({flags.reference});
  WeighedReading reading({flags.candidate}, limits.gpus, false, flags.shared.output.wants(Format::html));
  const binary::Package candidate =
      read_package_arguments({flags.candidate}, binary::Depth::kernels, reading.visitor());
  const package::Diff result = package::diff_packages(reference, candidate, limits);
  flags.shared.write([&](Format format) {
    package::PrintOptions printing = flags.shared.print_options(format, {flags.reference, flags.candidate});
    for (const auto& file : flags.allow_lists)
      printing.limits.insert(printing.limits.end(), {"--allow", file});
    if (format == Format::json) return json_text(as_json(result));
    return format == Format::html
               ? package::diff_html(result, reading.meter.savings(candidate), reading.sizes.views(candidate),
                                    flags.shared.list_kernels, printing)
               : package::diff_text(result, flags.shared.list_kernels, printing);
  });
  return result.passed ? exit_ok : exit_check_failed;
}

}  // namespace

Action declare_diff(Subcommand& command) {
  const auto flags = std::make_shared<DiffFlags>();
  command.value({"reference", "REFERENCE",
                 "What shipped before: a wheel, library, folder, image or pip requirement", true},
                Subcommand::into(flags->reference));
  command.value({"candidate", "CANDIDATE", "What is about to ship", true},
                Subcommand::into(flags->candidate));
  flags->shared.declare(command, "Compare only what these GPUs load");
  command.value({"--allow", "FILE", "Losses to accept, one '[SM] PATTERN' a line", false, true},
                Subcommand::appended_to(flags->allow_lists));
  command.value(
      {"--growth", "LIMIT", "Fail if the upload grows by more: 5%, 20MB"},
      [flags](const std::string& typed) { flags->shared.typed_limits.growth = parse_growth(typed); });
  command.examples({"matrix diff app==1.4 dist/app-1.5.whl --gpu T4,A100 --growth 5%",
                    "matrix diff cudnn=8.0.5 app.whl --allow known-losses.txt --format markdown"});
  return [flags] { return diff(*flags); };
}

}  // namespace matrix::cli
