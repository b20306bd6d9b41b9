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

// Cells that are stopped for one reason share a note.
void add_cells(Document& document, const pipeline::Plan& plan) {
  Table table{plan.matrix.axis_names()};
  table.headings.emplace_back("status");
  ByReason reasons;
  for (const auto& cell : plan.cells) {
    auto& row = table.rows.emplace_back();
    for (const auto& axis : plan.matrix.axis_names()) row.push_back(cell.value(axis));
    row.push_back(name_of(cell.status) + (cell.baseline == cell.id && cell.ok() ? ", baseline" : ""));
    if (!cell.ok()) row.back() += fmt::format(" [{}]", reasons.add(cell.reason, cell.id) + 1);
  }
  Lines notes;
  for (const auto& group : reasons.groups())
    notes.push_back(fmt::format("[{}] {}", notes.size() + 1, group.first));
  document.table(table).attach().lines(notes);
  document.paragraph(fmt::format("{} of {} can be built.", std::ranges::count_if(plan.cells, &plan::Cell::ok),
                                 count_of(plan.cells.size(), "cell")));
}

void add_downloads(Document& document, const std::vector<provision::Download>& downloads) {
  if (downloads.empty()) {
    document.attach().paragraph("Nothing to download.");
    return;
  }
  Table table{{"package", "version", "from", ">size"}};
  std::set<std::string> licences;
  uint64_t bytes = 0;
  for (const auto& [source, package] : downloads) {
    table.rows.push_back({package.name, package.version, name_of(source),
                          package.bytes == 0 ? "not known" : format_bytes(package.bytes)});
    licences.insert(package.licence.empty() ? "Python packages' own licences" : package.licence);
    bytes += package.bytes;
  }
  document.table(table).paragraph(
      fmt::format("{} to download, under the {}.", format_bytes(bytes), fmt::join(licences, " and the ")));
}

void print_plan(pipeline::Plan plan, const std::vector<provision::Download>& downloads, bool json) {
  for (plan::Cell& cell : plan.cells) cell.axes = shown_axes(cell.axes);
  if (json) return print(json_text(plan_json(plan, downloads)));
  Document document;
  add_cells(document, plan);
  add_downloads(document, downloads);
  print(document.text());
}

bool any_failed(const pipeline::Plan& plan) {
  return std::ranges::count(plan.cells, CellStatus::failed, &plan::Cell::status) > 0;
}

std::shared_ptr<PlanCommandOptions> declare_options(Subcommand& command) {
  auto options = std::make_shared<PlanCommandOptions>();
  declare_plan_flags(command, options->plan);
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
    print_plan(plan, downloads, options->json);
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
    print_plan(plan, {}, options->json);
    return any_failed(plan) || std::ranges::none_of(plan.cells, &plan::Cell::ok) ? exit_environment_failed
                                                                                 : exit_ok;
  };
}

}  // namespace matrix::cli
