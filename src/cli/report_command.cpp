#include "ci/history/history_trends.hpp"
#include "cli/argument_kind.hpp"
#include "cli/commands.hpp"
#include "cli/common_flags.hpp"
#include "cli/output_flags.hpp"
#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "matrix/judge/merge.hpp"
#include "matrix/plan/matrix_file.hpp"
#include "matrix/report/report.hpp"
#include "package/limits/package_limits.hpp"

namespace matrix::cli {
namespace {

struct ReportOptions {
  std::vector<fs::path> inputs;
  DocumentOutput output;
  std::optional<fs::path> history;
  std::vector<std::string> only;
  std::vector<std::string> current;
  std::optional<std::vector<Arch>> gpus;
  std::optional<Budget> budget;
  double slowdown = check::usual_slowdown;
  double case_slowdown = check::usual_case_slowdown;
  std::optional<recommend::SizeMeasure> measure;
  bool all = false;
};

std::string render(const Results& results, const ReportOptions& options, const recommend::Goal& goal,
                   Format format) {
  switch (format) {
    case Format::text:
      return report::terminal_summary(results, goal,
                                      {{options.inputs.begin(), options.inputs.end()}, options.all});
    case Format::html:
      if (!options.history) return report::html_report(results, goal);
      return report::html_report(
          results, goal,
          ci::history_blocks(ci::HistoryFile(*options.history, ci::HistoryFile::IfMissing::refuse), results));
    case Format::markdown:
      return report::markdown_report(results, goal);
    case Format::junit:
      return report::junit_report(results, goal);
    case Format::csv:
      return report::cells_csv(results, goal);
    case Format::cases_csv:
      return report::cases_csv(results, goal);
    case Format::results: {
      Results chosen = results;
      std::erase_if(chosen.cells, [&](const CellResult& cell) { return !is_chosen(cell.axes, goal.only); });
      return results_json(chosen);
    }
    case Format::json:
      break;
  }
  Json advice = {{"format", 1}};
  advice.update(as_json(recommend::recommend(results, goal)));
  return json_text(advice);
}

void choose_current(Results& results, const std::vector<std::string>& typed) {
  const AxisChoices choices = plan::read_only_flags(typed, CellSelector(results.cells));
  std::vector<std::string> ids;
  for (const CellResult& cell : results.cells) {
    if (is_chosen(cell.axes, choices)) ids.push_back(cell.id);
  }
  if (ids.size() != 1)
    throw InputError("--current: that is {}, and you ship one", ids.empty() ? "no cell" : listed(ids));
  results.current = ids.front();
}

recommend::Goal goal_of(const ReportOptions& options, const Results& results) {
  recommend::Goal goal = recommend::default_goal(results);
  if (options.gpus) goal.limits.gpus = *options.gpus;
  if (options.budget) goal.limits.size_budget = options.budget->bytes;
  const bool is_upload = options.budget && !options.budget->name.empty();
  goal.measure = options.measure.value_or(is_upload ? recommend::SizeMeasure::deflated : goal.measure);
  goal.limits.slowdown = options.slowdown;
  goal.limits.case_slowdown = options.case_slowdown;
  return goal;
}

ExitStatus write_report(ReportOptions& options) {
  std::vector<fs::path> read;
  for (const auto& input : options.inputs) {
    refuse_package(input, "inspect");
    read.push_back(fs::is_directory(input) ? input / "results.json" : input);
  }
  if (options.history) read.push_back(*options.history);
  options.output.check(read);
  if (options.history && !options.output.wants(Format::html))
    throw InputError("--history is for the HTML report; see 'matrix history' for other forms");
  std::vector<Results> runs;
  for (const auto& input : options.inputs) runs.push_back(read_results(input));
  Results results = judge::merge_results(std::move(runs));
  if (results.spellings && !options.gpus) prefer_gpu_names(*results.spellings);
  recommend::Goal goal = goal_of(options, results);
  goal.only = plan::read_only_flags(options.only, CellSelector(results.cells));
  if (!options.current.empty()) choose_current(results, options.current);
  options.output.write([&](Format format) { return render(results, options, goal, format); });
  return exit_ok;
}

}  // namespace

Action declare_report(Subcommand& command) {
  const auto options = std::make_shared<ReportOptions>();
  command.value({.names = "results",
                 .placeholder = "RESULTS",
                 .text = "A results.json or its folder; several are merged",
                 .required = true,
                 .repeated = true},
                Subcommand::appended_to(options->inputs));
  declare_gpus(
      command, "Choose for these GPUs, or 'all' (default: the matrix's)",
      [options](Arch gpu) {
        package::add_gpu(gpu, options->gpus ? *options->gpus : options->gpus.emplace());
      },
      [options] { options->gpus = options->gpus.value_or(std::vector<Arch>()); });
  declare_size_budget(command, "The most that may ship (default: the matrix's)",
                      [options](const Budget& budget) { options->budget = budget; });
  command.value({"--measure", "SIZE",
                 "Which size counts: shipped (default) or compressed (default with PyPI's budgets)"},
                [options](const std::string& typed) {
                  options->measure = same_word(typed, "compressed")
                                         ? recommend::SizeMeasure::deflated
                                         : parse_enum<recommend::SizeMeasure>(typed);
                });
  declare_slowdown(command, "the whole suite", options->slowdown);
  declare_case_slowdown(command, options->case_slowdown);
  command.value({.names = "--only",
                 .placeholder = "AXIS=VALUE",
                 .text = "Choose among these cells only",
                 .repeated = true},
                Subcommand::appended_to(options->only));
  command.value({.names = "--current",
                 .placeholder = "AXIS=VALUE",
                 .text = "The cell that you ship today (default: the matrix's)",
                 .repeated = true},
                Subcommand::appended_to(options->current));
  command.flag("--all", options->all, "List every cell on the terminal, however many there are");
  command.value({"--history", "FILE", "Add a view of this history to the HTML report"},
                Subcommand::into(options->history));
  options->output.declare(command,
                          {Format::text, Format::markdown, Format::html, Format::junit, Format::csv,
                           Format::cases_csv, Format::json, Format::results},
                          Format::results);
  command.examples({"matrix report run --size-budget pypi-max --gpu T4,A100",
                    "matrix report run --format markdown",
                    "matrix report a100-run h100-run --out report.html"});
  return [options] { return write_report(*options); };
}

}  // namespace matrix::cli
