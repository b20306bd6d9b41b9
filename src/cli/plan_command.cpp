// `plan` and `fetch`: what a run needs, shown or got.
#include <spdlog/spdlog.h>

#include "ci/slurm/slurm_run.hpp"
#include "cli/commands.hpp"
#include "cli/output_flags.hpp"
#include "cli/plan_flags.hpp"
#include "core/document/document.hpp"
#include "core/suite/suite.hpp"
#include "core/text/units.hpp"

namespace matrix::cli {
namespace {

struct PlanCommandOptions {
  pipeline::PlanOptions plan;
  bool json = false;
  bool all = false;
};

// For each class of GPU, how many jobs `--executor slurm` would submit if every valid cell builds.
Json slurm_jobs_json(const pipeline::Plan& plan) {
  Results built;
  for (const auto& cell : plan.cells)
    built.cells.push_back({.id = cell.id, .status = cell.status, .baseline = cell.baseline});
  std::map<std::string, unsigned> counts;
  for (const ci::SlurmJob& job : ci::plan_slurm_jobs(built, plan.matrix.slurm)) ++counts[job.gpu_class];
  return as_json(counts);
}

Json plan_json(const pipeline::Plan& plan, const std::vector<provision::Download>& downloads) {
  Json listed = Json::array();
  uint64_t bytes = 0;
  for (const auto& [source, package] : downloads) {
    listed.push_back({{"name", package.name},
                      {"version", package.version},
                      {"source", name_of(source)},
                      {"bytes", package.bytes},
                      {"licence", package.licence}});
    bytes += package.bytes;
  }
  return {{"format", 1},         {"name", plan.matrix.name}, {"cells", as_json(plan.cells)},
          {"downloads", listed}, {"download_bytes", bytes},  {"slurm_jobs", slurm_jobs_json(plan)}};
}

// A taller table is summed up.
constexpr size_t most_plan_rows = 20;

Table axes_table(const pipeline::Plan& plan) {
  Table table{fmt::format("The axes of its {} (--all lists them)", count_of(plan.cells.size(), "cell")),
              {"axis", "values"}};
  for (const auto& axis : plan.matrix.axis_names()) {
    ByReason values;
    for (const auto& cell : plan.cells)
      values.add(spelled_value(plan.matrix.spellings, axis, cell.value(axis)), "");
    Lines names;
    for (const auto& group : values.groups()) names.push_back(group.first);
    table.rows.push_back({axis, joined(first_of(names, most_plan_rows))});
  }
  return table;
}

// Cells that are stopped for one reason share a note.
void add_cells(Document& document, const pipeline::Plan& plan, bool all) {
  const bool summed_up = !all && plan.cells.size() > most_plan_rows;
  Table table{"Cells", plan.matrix.axis_names()};
  table.headings.emplace_back("status");
  ByReason reasons;
  for (const auto& cell : plan.cells) {
    auto& row = table.rows.emplace_back();
    for (const auto& axis : plan.matrix.axis_names())
      row.push_back(spelled_value(plan.matrix.spellings, axis, cell.value(axis)));
    row.push_back(name_of(cell.status) + (cell.baseline == cell.id && cell.ok() ? ", baseline" : ""));
    if (!cell.ok()) row.back() += fmt::format(" [{}]", reasons.add(cell.reason, name_of(cell.status)) + 1);
  }
  Lines notes;
  for (const auto& [reason, statuses] : reasons.groups())
    notes.push_back(
        summed_up ? fmt::format("{} ({}): {}", statuses.front(), count_of(statuses.size(), "cell"), reason)
                  : fmt::format("[{}] {}", notes.size() + 1, reason));
  document.table(summed_up ? axes_table(plan) : table).attach().lines(notes);
}

std::string downloads_sentence(const std::vector<provision::Download>& downloads) {
  std::set<std::string> licences;
  uint64_t bytes = 0;
  for (const auto& [source, package] : downloads) {
    licences.insert(package.licence.empty() ? "Python packages' own licences" : package.licence);
    bytes += package.bytes;
  }
  return downloads.empty() ? "Nothing to download."
                           : fmt::format("{} to download, under the {}.", format_bytes(bytes),
                                         fmt::join(licences, " and the "));
}

Table downloads_table(const std::vector<provision::Download>& downloads) {
  Table table{"Downloads", {"package", "version", "from", ">size"}};
  for (const auto& [source, package] : downloads)
    table.rows.push_back({package.name, package.version, name_of(source),
                          package.bytes == 0 ? "not known" : format_bytes(package.bytes)});
  return table;
}

void print_plan(pipeline::Plan plan, const std::vector<provision::Download>& downloads,
                const PlanCommandOptions& options) {
  for (plan::Cell& cell : plan.cells) cell.axes = shown_axes(cell.axes);
  if (options.json) return print(json_text(plan_json(plan, downloads)));
  const auto buildable = std::ranges::count_if(plan.cells, &plan::Cell::ok);
  Document document;
  document.lines({fmt::format("{} of {} can be built.", buildable, count_of(plan.cells.size(), "cell")),
                  downloads_sentence(downloads)});
  Lines run = {"matrix", "run"};
  if (!options.plan.matrix.empty()) run.push_back(options.plan.matrix);
  for (const std::string& filter : options.plan.only) run.insert(run.end(), {"--only", filter});
  if (buildable > 0 && options.plan.typed.axes.empty())
    document.next({{run, "builds them, and writes the report"}});
  add_cells(document, plan, options.all);
  print(document.table(downloads_table(downloads)).text());
}

bool any_failed(const pipeline::Plan& plan) {
  return std::ranges::count(plan.cells, CellStatus::failed, &plan::Cell::status) > 0;
}

std::shared_ptr<PlanCommandOptions> declare_options(Subcommand& command) {
  auto options = std::make_shared<PlanCommandOptions>();
  declare_plan_flags(command, options->plan);
  command.flag("--all", options->all, "List every cell, however many there are");
  declare_format(command, options->json);
  return options;
}

}  // namespace

Action declare_plan(Subcommand& command) {
  const auto options = declare_options(command);
  command.examples({"matrix plan cuda11", "matrix plan my.yaml --format json"});
  return [options] {
    pipeline::Plan plan = pipeline::make_plan(options->plan);
    pipeline::suite_of(plan.matrix);
    Store store;
    const auto downloads = pipeline::resolve_plan(plan, options->plan, store);
    print_plan(plan, downloads, *options);
    return any_failed(plan) ? exit_environment_failed : exit_ok;
  };
}

Action declare_fetch(Subcommand& command) {
  const auto options = declare_options(command);
  command.examples(
      {"matrix fetch cuda12 --lock cuda12.lock", "matrix run cuda12 --lock cuda12.lock --offline"});
  return [options] {
    pipeline::Plan plan = pipeline::make_plan(options->plan);
    Store store;
    pipeline::fetch_plan(plan, options->plan, store);
    print_plan(plan, {}, *options);
    return any_failed(plan) || std::ranges::none_of(plan.cells, &plan::Cell::ok) ? exit_environment_failed
                                                                                 : exit_ok;
  };
}

}  // namespace matrix::cli
