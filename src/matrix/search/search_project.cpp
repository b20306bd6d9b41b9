#include "matrix/search/search_project.hpp"

#include <chrono>

#include <fmt/ranges.h>

#include "check/check.hpp"
#include "matrix/pipeline/timing.hpp"
#include "matrix/recommend/candidate.hpp"
#include "matrix/search/search_ranking.hpp"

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

SearchCandidate by_inventory(const Results& results, size_t index, const SearchGoal& goal) {
  const CellResult& cell = results.cells[index];
  const CellResult& today = results.cells.front();
  SearchCandidate candidate{.name = cell.id, .link = cell.link, .reason = cell.reason, .axes = cell.axes};
  if (cell.status != CellStatus::ok) {
    candidate.standing = Standing::not_built;
    return candidate;
  }
  candidate.shipped_bytes = cell.size->shipped_bytes;
  if (index == 0) return candidate;
  // A step that saves nothing would only add its risk.
  const auto& before = index % cells_of_a_build == 0 ? today.size : results.cells[index - 1].size;
  if (candidate.shipped_bytes >=
      std::min(today.size->shipped_bytes, before.value_or(*today.size).shipped_bytes)) {
    candidate.standing = Standing::no_smaller;
    return candidate;
  }
  const check::Limits limits{.dropped_gpus = recommend::architectures_named(goal.gpus)};
  for (const check::Check& check :
       check::check(check::compare({results, cell}, {{results, today}}), limits)) {
    if (check.outcome == check::Outcome::within) continue;
    candidate.standing = Standing::broken;
    candidate.reason = check.problem.cause;
  }
  return candidate;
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
  for (size_t index = 0; index < result.candidates.size(); ++index) {
    const CellResult& cell = build.results.cells[index];
    SearchCandidate& candidate = result.candidates[index];
    if (cell.timings.empty()) continue;
    ++result.cost.suite_runs;
    result.cost.gpu_seconds += cell.timings.front().seconds;
    candidate.evidence = Evidence::suite;
    candidate.standing = cell.status == CellStatus::ok ? Standing::meets : Standing::broken;
    candidate.reason = cell.reason;
    if (index > 0 && cell.status == CellStatus::ok)
      assess(candidate, candidate.evidence, cell.timings.front(), today.timings.front(), result.goal);
  }
}

void conclude_project_search(SearchResult& result) {
  const SearchCandidate* chosen = result.candidates.data();
  // With no run, only copies of today's build are known to hold the same code for the targets.
  for (size_t index = 1; index < (result.gpu ? result.candidates.size() : cells_of_a_build); ++index) {
    const SearchCandidate& candidate = result.candidates[index];
    const auto needed = result.gpu ? Standing::meets : Standing::possible;
    if (candidate.standing == needed && candidate.shipped_bytes < chosen->shipped_bytes) chosen = &candidate;
  }
  for (const size_t index : frontier_of(result.candidates))
    result.frontier.push_back(result.candidates[index].name);
  result.recommendation = chosen->name;
  result.saved_bytes = *result.candidates.front().shipped_bytes - *chosen->shipped_bytes;
  result.notes = {result.gpu
                      ? "The times are those of the project's benchmark on that one device. The report has "
                        "the start-up times, which the goal does not cover."
                      : "Nothing ran, so only the baseline's own pruned copies could be recommended."};
  if (chosen->axes.value().at("prune-compress") == "zstd")
    result.notes.emplace_back("Older drivers cannot load zstd; `matrix inspect --driver` checks for that.");
  result.finished = true;
}

}  // namespace

ProjectSearch search_project(pipeline::Plan plan, const pipeline::PlanOptions& options,
                             const SearchGoal& goal, const std::optional<workload::GpuDevice>& device,
                             Store& store) {
  plan.cells = with_pruned_copies(plan, goal);
  const auto benchmark = plan.matrix.project.value().benchmark;
  const auto start = std::chrono::steady_clock::now();
  ProjectSearch search{{.goal = goal, .project = plan.matrix.name}};
  auto& [result, build] = search;
  build = pipeline::build_plan(std::move(plan), options, store);
  result.cost.build_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  build.results.axis_names.insert(build.results.axis_names.end(), {"prune-for", "prune-compress"});
  const CellResult& today = build.results.cells.front();
  if (today.status != CellStatus::ok)
    throw EnvironmentError("the baseline, {}, was not built: {}", today.id, today.reason);
  result.cuda_version = today.provenance.cuda_version;
  result.cudnn_version = today.provenance.cudnn_version;
  for (size_t index = 0; index < build.results.cells.size(); ++index) {
    result.candidates.push_back(by_inventory(build.results, index, goal));
    if (index % cells_of_a_build == 0 && result.candidates.back().shipped_bytes) ++result.cost.builds;
    // It would name axes that the user's matrix lacks.
    build.results.cells[index].provenance.reproduce.clear();
  }
  if (benchmark && !benchmark->command.empty() && (device || !benchmark->gpu))
    time_candidates(search, benchmark->gpu ? device : std::nullopt);
  pipeline::mark_not_timed(build.results, result.gpu ? "its size or its code ruled it out"
                                                     : "there is no benchmark, or no target GPU");
  pipeline::judge_build(build, {});
  conclude_project_search(result);
  return search;
}

}  // namespace matrix::search
