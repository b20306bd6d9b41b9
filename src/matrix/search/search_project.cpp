#include "matrix/search/search_project.hpp"

#include <chrono>

#include <fmt/ranges.h>

#include "matrix/pipeline/timing.hpp"
#include "matrix/search/standings.hpp"

namespace matrix::search {
namespace {

// Each build is followed by its two pruned copies.
constexpr size_t cells_of_a_build = 3;

// The first is what ships today: the matrix's `current`, else its baseline.
std::vector<plan::Cell> with_pruned_copies(const pipeline::Plan& plan, const SearchGoal& goal) {
  if (plan.matrix.has_axis("prune-for") || plan.matrix.has_axis("prune-compress"))
    throw InputError("{}: a search prunes by itself; take the prune axes out", plan.matrix.file.string());
  std::vector<plan::Cell> builds = plan.cells;
  std::ranges::stable_sort(builds, std::greater(), [](const plan::Cell& cell) {
    return std::tuple(cell.current, cell.ok(), cell.baseline == cell.id);
  });
  const std::string gpus = plan.matrix.axis_value("prune-for", fmt::to_string(fmt::join(goal.gpus, ";")));
  std::vector<plan::Cell> cells;
  for (const plan::Cell& built : builds) {
    const auto add = [&](const std::string& ending, const std::string& kept, const char* packing) {
      plan::Cell& cell = cells.emplace_back(built);
      cell.id += ending;
      cell.axes.insert({{"prune-for", kept}, {"prune-compress", packing}});
      cell.baseline = builds.front().id;
      cell.current = cells.size() == 1;
    };
    add("", "all", "none");
    add("-pruned", gpus, "none");
    add("-pruned-zstd", gpus, "zstd");
  }
  return cells;
}

void time_candidates(ProjectSearch& search, const std::optional<workload::GpuDevice>& device) {
  auto& [result, build] = search;
  for (const SearchCandidate& candidate : result.candidates) {
    if (candidate.standing != Standing::possible) build.built.erase(candidate.name);
  }
  pipeline::time_on(device, build, {},
                    {.processes = static_cast<int>(result.goal.processes), .extra_processes = 0});
  const CellResult& today = build.results.cells.front();
  if (today.timings.empty() || std::ranges::none_of(today.timings.front().cases, is_timed))
    throw EnvironmentError("the baseline, {}, runs no case: {}", today.id, today.reason);
  result.gpu = today.timings.front().gpu;
  result.cost.suite_cases = static_cast<unsigned>(today.timings.front().cases.size());
  for (const CellResult& cell : build.results.cells) {
    if (cell.timings.empty()) continue;
    ++result.cost.suite_runs;
    result.cost.gpu_seconds += cell.timings.front().seconds;
  }
}

}  // namespace

ProjectSearch search_project(pipeline::Plan plan, const pipeline::PlanOptions& options,
                             const SearchGoal& goal, const std::optional<workload::GpuDevice>& device,
                             Store& store) {
  plan.cells = with_pruned_copies(plan, goal);
  const auto benchmark = plan.matrix.project.value().benchmark;
  const bool timed = benchmark && !benchmark->command.empty() && (device || !benchmark->gpu);
  // With no run, only copies of today's build are known to hold the same code for the targets.
  if (!timed) plan.cells.resize(cells_of_a_build);
  const auto start = std::chrono::steady_clock::now();
  ProjectSearch search{{.finished = true, .goal = goal, .project = plan.matrix.name}};
  auto& [result, build] = search;
  build = pipeline::build_plan(std::move(plan), options, store);
  result.cost.build_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  build.results.axis_names.insert(build.results.axis_names.end(), {"prune-for", "prune-compress"});
  Standings standings(build.results, result);
  for (size_t place = 0; place < build.results.cells.size(); ++place) {
    SearchCandidate& candidate = standings.add_next();
    candidate.axes = build.results.cells[place].axes;
    // A step that saves nothing would only add its risk.
    if (place % cells_of_a_build > 0) standings.require_smaller(place, place - 1);
    if (place % cells_of_a_build == 0 && candidate.shipped_bytes) ++result.cost.builds;
    // The command would name axes that the user's matrix lacks.
    build.results.cells[place].provenance.reproduce.clear();
  }
  if (timed) time_candidates(search, benchmark->gpu ? device : std::nullopt);
  pipeline::mark_not_timed(
      build.results, timed ? "its size or its code ruled it out" : "there is no benchmark, or no target GPU");
  pipeline::judge_build(build, {});
  standings.conclude();
  result.notes.emplace_back(
      timed ? "The times are those of the project's benchmark on that one device. The report has "
              "the start-up times, which the goal does not cover."
            : "Nothing ran, so only the baseline's own pruned copies were tried.");
  if (judge::CellIndex(build.results).find(result.recommendation)->axes.at("prune-compress") == "zstd")
    result.notes.emplace_back("Older drivers cannot load zstd; `matrix inspect --driver` checks for that.");
  return search;
}

}  // namespace matrix::search
