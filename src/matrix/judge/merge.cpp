#include "matrix/judge/merge.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include <fmt/ranges.h>

#include "core/results/samples.hpp"
#include "core/results/wording.hpp"
#include "core/system/error.hpp"
#include "core/text/units.hpp"
#include "matrix/judge/cell_index.hpp"
#include "matrix/judge/judge.hpp"

namespace matrix::judge {
namespace {

// A list without repeats, in the order of first sight.
struct DistinctList {
  std::vector<std::string> items;
  std::set<std::string> seen;

  void add(const std::vector<std::string>& more) {
    for (const auto& item : more) {
      if (!item.empty() && seen.insert(item).second) items.push_back(item);
    }
  }
};

struct Merger {
  Results merged;
  std::unordered_map<std::string, size_t> places;
  // For each notice, the number of cells that it is about.
  std::map<std::string, uint64_t> events;
  // By cell and GPU model: why the latest attempt to time it there failed.
  std::map<std::string, std::map<std::string, std::string>> failures;
  // By cell and GPU model: which of the runs timed it last.
  std::map<std::pair<std::string, std::string>, const Results*> timed_by;
};

// What a run does not record is not compared. Nor is the image: each machine builds its own from one recipe.
std::map<std::string, std::string> build_marks(const CellResult& cell) {
  const Provenance& origin = cell.provenance;
  std::map<std::string, std::string> marks{{"CUDA version", origin.cuda_version},
                                           {"cuDNN version", origin.cudnn_version},
                                           {"compiler", origin.compiler},
                                           {"linker", origin.linker},
                                           {"link line", origin.link_line}};
  for (const auto& package : origin.packages)
    marks["package " + package.name] += package.version + " " + package.sha256;
  if (cell.size) {
    marks["shipped size"] = format_count(cell.size->shipped_bytes) + " B";
    for (const auto& file : cell.size->files) marks["size of " + file.name] = format_count(file.bytes) + " B";
  }
  return marks;
}

void require_same_build(const CellResult& kept, const CellResult& other) {
  const auto refuse = [&](const std::string& difference) {
    throw InputError(
        "cannot merge: the runs built cell {} differently ({}); time one build on every GPU, or report the "
        "runs apart",
        kept.id, difference);
  };
  if (kept.axes != other.axes) refuse(fmt::format("axes: {} against {}", kept.axes, other.axes));
  if (kept.link != other.link) refuse("its link profile");
  const auto marks = build_marks(kept);
  for (const auto& [name, value] : build_marks(other)) {
    const auto found = marks.find(name);
    if (found == marks.end() || found->second.empty() || value.empty() || found->second == value) continue;
    refuse(fmt::format("{}: {} against {}", name, found->second, value));
  }
}

void add_timings(Merger& merger, CellResult& kept, std::vector<GpuRun> timings) {
  for (auto& run : timings) {
    const auto earlier =
        std::ranges::find(kept.timings, run.gpu.name, [](const GpuRun& each) { return each.gpu.name; });
    if (earlier == kept.timings.end()) {
      kept.timings.push_back(std::move(run));
    } else if (!has_measurements(*earlier)) {
      *earlier = std::move(run);
    } else if (has_measurements(run)) {
      ++merger.events["timed more than once on " + run.gpu.name + "; the latest timings are shown"];
      *earlier = std::move(run);
    }
  }
  if (!kept.timings.empty()) kept.not_timed_reason.clear();
}

// A cell that failed while it was timed was built, and another run's copy of that build does not fix that.
CellStatus build_status(const CellResult& cell) {
  return cell.timings.empty() ? cell.status : CellStatus::ok;
}

void note_failures(Merger& merger, const CellResult& cell) {
  const bool some_idle = !std::ranges::all_of(cell.timings, has_measurements);
  for (const GpuRun& run : cell.timings) {
    if (cell.status == CellStatus::failed && (!some_idle || !has_measurements(run))) {
      merger.failures[cell.id][run.gpu.name] = cell.reason;
    } else if (has_measurements(run) && merger.failures[cell.id].erase(run.gpu.name) > 0) {
      ++merger.events["failed on " + run.gpu.name + " at first, and ran when tried again"];
    }
  }
}

void add_cell(Merger& merger, CellResult cell) {
  note_failures(merger, cell);
  const auto [place, is_new] = merger.places.try_emplace(cell.id, merger.merged.cells.size());
  if (is_new) {
    merger.merged.cells.push_back(std::move(cell));
    return;
  }
  CellResult& kept = merger.merged.cells[place->second];
  const CellStatus better = std::min(build_status(kept), build_status(cell));
  const CellStatus worse = std::max(build_status(kept), build_status(cell));
  if (better == CellStatus::ok && worse == CellStatus::failed)
    ++merger.events["built in one run but failed in another"];
  if (worse != CellStatus::ok) {
    if (build_status(cell) <= build_status(kept)) kept = std::move(cell);
    return;
  }
  require_same_build(kept, cell);
  if (!kept.baseline.empty() && !cell.baseline.empty() && kept.baseline != cell.baseline) {
    throw InputError("cannot merge: cell {} has the baseline {} in one run and {} in another", kept.id,
                     kept.baseline, cell.baseline);
  }
  const auto& failures = merger.failures[kept.id];
  kept.status = failures.empty() ? CellStatus::ok : CellStatus::failed;
  kept.reason = failures.empty() ? "" : failures.begin()->second;
  if (kept.baseline.empty()) kept.baseline = std::move(cell.baseline);
  if (!kept.size) kept.size = std::move(cell.size);
  if (!kept.coverage) kept.coverage = std::move(cell.coverage);
  if (kept.findings.size() < cell.findings.size()) kept.findings = std::move(cell.findings);
  if (cell.provenance.loaded) kept.provenance.loaded = cell.provenance.loaded;
  if (kept.provenance.packages.empty() && !cell.provenance.packages.empty())
    kept.provenance = std::move(cell.provenance);
  add_timings(merger, kept, std::move(cell.timings));
}

// An id depends on the order of the matrix's axes, so a cell takes the one that it had in the earliest run.
void adopt_ids(const Results& merged, Results& run) {
  const CellIndex index(merged);
  std::map<std::string, std::string> ids;
  for (const CellResult& cell : run.cells) {
    if (const CellResult* same = index.find_same(cell)) ids[cell.id] = same->id;
  }
  const auto adopt = [&](std::string& id) {
    if (ids.contains(id)) id = ids.at(id);
  };
  for (CellResult& cell : run.cells) {
    adopt(cell.id);
    adopt(cell.baseline);
  }
  if (run.current) adopt(*run.current);
}

// A stored ratio is against the baseline's timing of the same run, which another run's may have replaced.
void rejudge_separated(Merger& merger) {
  const CellIndex index(merger.merged);
  for (CellResult& cell : merger.merged.cells) {
    for (GpuRun& run : cell.timings) {
      if (merger.timed_by[{cell.id, run.gpu.name}] != merger.timed_by[{cell.baseline, run.gpu.name}])
        judge_run(merger.merged, cell, index.find(cell.baseline), run, nullptr);
    }
  }
}

std::string suite_of(const std::vector<Results>& runs) {
  DistinctList timed;
  for (const auto& run : runs) {
    const auto has_timings = [](const CellResult& cell) {
      return std::ranges::any_of(cell.timings, has_measurements);
    };
    if (std::ranges::any_of(run.cells, has_timings)) timed.add({run.program.value_or(run.suite)});
  }
  if (timed.items.size() > 1)
    throw InputError("cannot merge: the runs timed different suites, {}", listed(timed.items));
  return timed.items.empty() || runs.back().program ? runs.back().suite : timed.items.front();
}

}  // namespace

Results merge_results(std::vector<Results> runs) {
  if (runs.empty()) throw InputError("there are no results to merge");
  if (runs.size() == 1) return std::move(runs.front());
  std::ranges::stable_sort(runs, {}, &Results::created);
  Merger merger{.merged = {.tool_version = runs.back().tool_version,
                           .created = runs.back().created,
                           .suite = suite_of(runs),
                           .gates = runs.back().gates}};
  DistinctList names;
  DistinctList axes;
  DistinctList gpus;
  DistinctList notices;
  for (auto& run : runs) {
    names.add({run.name});
    axes.add(run.axis_names);
    gpus.add(run.gpus);
    notices.add(run.notices);
    merger.merged.kernel_lists.merge(run.kernel_lists);
    if (run.axis_names != runs.front().axis_names) adopt_ids(merger.merged, run);
    if (run.current) merger.merged.current = run.current;
    if (run.program) merger.merged.program = run.program;
    if (run.ship_each) merger.merged.ship_each = run.ship_each;
    if (run.spellings) merger.merged.spellings = run.spellings;
    if (run.size_budget) merger.merged.size_budget = run.size_budget;
    for (auto& cell : run.cells) {
      for (const GpuRun& timing : cell.timings) {
        if (has_measurements(timing)) merger.timed_by[{cell.id, timing.gpu.name}] = &run;
      }
      add_cell(merger, std::move(cell));
    }
  }
  for (const auto& [event, cells] : merger.events) notices.add({count_of(cells, "cell") + " " + event});
  Results& merged = merger.merged;
  merged.name = listed(names.items);
  merged.axis_names = axes.items;
  merged.gpus = gpus.items;
  merged.notices = notices.items;
  // A shard may have lacked its cells' baselines.
  compare_sizes(merged);
  rejudge_separated(merger);
  return std::move(merged);
}

}  // namespace matrix::judge
