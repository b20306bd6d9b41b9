#include "matrix/search/search_matrix.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/binary/host/elf.hpp"
#include "core/gpu/arch.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/mapped_file.hpp"
#include "matrix/bench/bench.hpp"
#include "matrix/judge/cell_index.hpp"
#include "matrix/pipeline/timing.hpp"
#include "matrix/search/proposals.hpp"
#include "matrix/search/search_project.hpp"
#include "matrix/search/standings.hpp"

namespace matrix::search {
namespace {

// What every candidate shares: all of a cell's axes but `link`.
Axes fixed_axes(const pipeline::Plan& plan) {
  const std::string file = plan.matrix.file.string();
  std::set<Axes> choices;
  for (const plan::Cell& cell : plan.cells) {
    Axes axes = cell.axes;
    axes.erase("link");
    if (cell.ok()) choices.insert(std::move(axes));
  }
  if (choices.empty())
    throw EnvironmentError("{}: no cell can be built: {}", file, plan.cells.front().reason);
  if (choices.size() > 1) {
    std::vector<std::string> flags;
    for (const auto& [axis, value] : *choices.rbegin())
      flags.insert(flags.end(), {"--only", axis + "=" + value});
    throw InputError(
        "{}: a search is for one CUDA and one cuDNN, and this matrix has {} choices; pick one, as with {}",
        file, choices.size(), shell_join(flags));
  }
  return *choices.begin();
}

// Settles the goal's GPUs. Returns one of this machine's that is among them.
std::optional<workload::GpuDevice> choose_gpu(SearchGoal& goal, const plan::MatrixFile& matrix) {
  const workload::FoundGpus found = workload::find_gpus();
  if (goal.gpus.empty()) goal.gpus = matrix.gpus;
  if (goal.gpus.empty() && !found.devices.empty() && !found.devices.front().gpu.sm.empty()) {
    goal.gpus = {found.devices.front().gpu.sm};
  }
  if (goal.gpus.empty()) throw InputError("name the GPUs that the package is for, as with --gpu H100");
  for (const workload::GpuDevice& device : found.devices) {
    const auto is_it = [&](const std::string& gpu) {
      return Arch{parse_arch(gpu).sm}.name() == device.gpu.sm;
    };
    if (std::ranges::any_of(goal.gpus, is_it)) return device;
  }
  spdlog::warn("no candidate can be run: {}",
               found.devices.empty() ? found.reason : "no GPU of this machine is among the targets");
  return std::nullopt;
}

std::vector<std::string> droppable_from(const BuiltCell& cell) {
  std::set<std::string> needed;
  for (const auto& shipped : cell.shipped) {
    const MappedFile file(shipped.file);
    for (const auto name : binary::ElfFile(file.bytes()).dynamic_strings(DT_NEEDED)) needed.emplace(name);
  }
  std::vector<ShippedPath> files = cell.shipped;
  std::ranges::stable_sort(files, std::greater(),
                           [](const ShippedPath& each) { return fs::file_size(each.file); });
  std::vector<std::string> names;
  for (const auto& file : files) {
    const auto name = name_for_drop(file.name);
    if (name && !needed.contains(file.name)) names.push_back(*name);
  }
  return names;
}

class Candidates {
 public:
  Candidates(plan::MatrixFile matrix, Axes axes, const pipeline::PlanOptions& options, Store& store)
      : matrix_(std::move(matrix)), axes_(std::move(axes)), options_(options), store_(store) {}

  std::vector<std::vector<std::string>> build(const std::vector<LinkProfile>& links) {
    pipeline::Plan plan{matrix_};
    for (const auto& link : links) plan.cells.push_back({candidate_name(link), axes_, link});
    pipeline::Build build = pipeline::build_plan(std::move(plan), options_, store_);
    if (build.backend) backend_ = build.backend;
    // So that a missing engine is looked for, and reported, once.
    if (backend_ && backend_->name() == "host") matrix_.backend = plan::BackendChoice::host;
    add_to_report(build);
    std::vector<std::vector<std::string>> droppable;
    for (const CellResult& cell : build.results.cells)
      droppable.push_back(build.built.contains(cell.id) ? droppable_from(build.built.at(cell.id))
                                                        : std::vector<std::string>());
    return droppable;
  }

  std::vector<GpuRun> time(const std::vector<LinkProfile>& links, const Suite& suite,
                           const workload::GpuDevice& device, unsigned processes) {
    std::vector<BuiltCell> cells;
    for (const auto& link : links) cells.push_back(report_.built.at(candidate_name(link)));
    // The goal is for the whole suite, whose interval does not need every case's to be narrow.
    const workload::BenchOptions options{
        .processes = static_cast<int>(processes), .extra_processes = 0, .startup = false};
    std::vector<GpuRun> runs;
    const Backend& backend = pipeline::timing_backend(*backend_, device.uuid, report_.results.notices);
    for (auto& timed : bench::bench_suite(cells, suite, backend, device, options))
      runs.push_back(std::move(timed.run));
    return runs;
  }

  Results& results() { return report_.results; }

  const pipeline::Build& report(const Suite& suite) {
    judge::compare_sizes(report_.results);
    pipeline::mark_not_timed(report_.results,
                             "the search did not run the whole suite on it beside the recommendation");
    pipeline::judge_build(report_, suite);
    return report_;
  }

 private:
  void add_to_report(const pipeline::Build& build) {
    std::vector<CellResult> cells = std::move(report_.results.cells);
    report_.results = build.results;
    if (!matrix_.has_axis("link")) report_.results.axis_names.emplace_back("link");
    for (CellResult cell : build.results.cells) {
      cell.axes["link"] = cell.id;
      cell.baseline = cells.empty() ? cell.id : cells.front().id;
      // The user's matrix has no such profile.
      cell.provenance.reproduce.clear();
      cells.push_back(std::move(cell));
    }
    report_.results.cells = std::move(cells);
    report_.built.insert(build.built.begin(), build.built.end());
    report_.logs.insert(build.logs.begin(), build.logs.end());
  }

  plan::MatrixFile matrix_;
  Axes axes_;
  const pipeline::PlanOptions& options_;
  Store& store_;
  std::shared_ptr<const Backend> backend_;
  pipeline::Build report_;
};

}  // namespace

SearchResult search_matrix(SearchRequest request, Store& store) {
  pipeline::Plan plan = pipeline::make_plan(request.plan);
  plan::require_host_cpu(plan.matrix, "a search");
  if (plan.matrix.program)
    throw InputError("search takes a suite; `matrix capture` writes one from your program");
  const Axes axes = plan.matrix.project ? Axes() : fixed_axes(plan);
  const Suite suite = pipeline::suite_of(plan.matrix);
  const std::optional<workload::GpuDevice> device = choose_gpu(request.goal, plan.matrix);
  plan.matrix.gpus = request.goal.gpus;
  if (request.out) fs::create_directories(*request.out);
  const recommend::Goal limits = goal_of(request.goal);
  // The goal is the search's own.
  plan.matrix.size_budget.reset();
  if (plan.matrix.project) {
    const ProjectSearch found = search_project(std::move(plan), request.plan, request.goal, device, store);
    if (request.out) {
      write_json(*request.out / "search.json", as_json(found.result));
      pipeline::write_outputs(found.build, *request.out, limits);
    }
    return found.result;
  }

  Candidates candidates(std::move(plan.matrix), axes, request.plan, store);
  SearchHooks hooks{.build = [&](const auto& links) { return candidates.build(links); },
                    .save =
                        [&](const SearchResult& result) {
                          if (request.out) write_json(*request.out / "search.json", as_json(result));
                        }};
  if (device) {
    hooks.time = [&](const auto& links, const Suite& cases, unsigned processes) {
      return candidates.time(links, cases, *device, processes);
    };
  }
  SearchResult result = search(request.goal, suite, candidates.results(), hooks);
  hooks.save(result);
  if (request.out) pipeline::write_outputs(candidates.report(suite), *request.out, limits);
  return result;
}

}  // namespace matrix::search
