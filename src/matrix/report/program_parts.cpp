#include "matrix/report/program_parts.hpp"

#include "check/timing/kernel_roles.hpp"
#include "check/timing/program_changes.hpp"
#include "check/timing/statistics.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/results/wording.hpp"
#include "matrix/judge/cell_index.hpp"

namespace matrix::report {
namespace {

constexpr size_t most_changes = 6;
// A change is shown if it is this share of the whole difference.
constexpr double least_share = 0.03;

std::string label_of(const Results& results, const CellResult& cell) {
  const std::string label = axes_phrase(cell.axes, varying_axes(results));
  return label.empty() ? cell.id : label;
}

const GpuRun* program_run(const CellResult* cell, const std::string& gpu) {
  if (cell == nullptr) return nullptr;
  const auto run = std::ranges::find_if(
      cell->timings, [&](const GpuRun& each) { return each.gpu.name == gpu && each.program; });
  return run != cell->timings.end() ? &*run : nullptr;
}

// From the samples, since a program with wrong values has times too.
Comparison change_in(const CaseResult& own, const CaseResult& theirs) {
  return check::compare_times(process_times(own), process_times(theirs), 0, check::margin_of({&own}));
}

std::string time_cell(const GpuRun& run, const GpuRun* baseline, size_t index) {
  const CaseResult& own = run.cases.at(index);
  if (!own.median_us) return "not measured";
  // Not the median, so that the two times have the ratio that is shown.
  std::string time = format_microseconds(check::typical_time(process_times(own)));
  if (baseline == nullptr || baseline == &run || !baseline->cases.at(index).median_us) return time;
  const Comparison change = change_in(own, baseline->cases[index]);
  return fmt::format("{} ({}, {})", time, format_ratio(change.ratio), name_of(change.verdict));
}

std::string values_cell(const GpuRun& run) {
  const auto& share = run.program.value().checked_share;
  const std::string verdict = run.cases.at(0).status == CaseStatus::wrong_values ? "wrong" : "right";
  if (!share) return verdict == "wrong" ? verdict : "not checked";
  return fmt::format("{}; {:.0f}% of the GPU time checked", verdict, 100 * *share);
}

Lines summary_row(const std::string& label, const GpuRun& run, const GpuRun* baseline) {
  const ProgramProfile& profile = run.program.value();
  const auto bytes = [](uint64_t count) { return count > 0 ? format_bytes(count) : "not measured"; };
  return {
      label,
      time_cell(run, baseline, 0),
      time_cell(run, baseline, 1),
      profile.first_kernel_us.empty() ? "not measured" : format_microseconds(median(profile.first_kernel_us)),
      bytes(profile.host_memory_bytes),
      bytes(profile.gpu_memory_bytes),
      values_cell(run)};
}

const KernelTime* kernel_of(const ProgramCall* call) {
  return call != nullptr ? check::main_kernel(call->replay) : nullptr;
}

std::string kernel_cell(const ProgramCall* call, const ProgramCall* beside = nullptr) {
  const KernelTime* const kernel = kernel_of(call);
  return kernel != nullptr ? check::short_name(*kernel, kernel_of(beside))
         : call != nullptr ? "not known"
                           : "not called";
}

// A row for each side, so that the two kernels' names stand one above the other.
Table changes_table(const std::string& title, const GpuRun& own, const GpuRun& theirs) {
  const double whole = std::abs(own.cases[0].median_us.value() - theirs.cases[0].median_us.value());
  const auto counts = [&](const auto& change) {
    return std::abs(change.own_us - change.their_us) >= least_share * whole;
  };
  std::multimap<double, std::vector<Lines>, std::greater<>> rows;
  const auto add = [&](const auto& change, const std::string& call, const std::string& before,
                       const std::string& after) {
    rows.emplace(std::abs(change.own_us - change.their_us),
                 std::vector<Lines>{{call, "baseline", format_microseconds(change.their_us), before},
                                    {"", "this cell", format_microseconds(change.own_us),
                                     after == before ? "the same" : after}});
  };
  for (const check::CallChange& change : check::changed_calls(own, theirs)) {
    if (counts(change))
      add(change, (change.own != nullptr ? change.own : change.theirs)->replay.name,
          kernel_cell(change.theirs, change.own), kernel_cell(change.own, change.theirs));
  }
  for (const check::KernelChange& change : check::changed_kernels(own, theirs)) {
    const std::string name = check::short_name(*change.kernel);
    if (counts(change))
      add(change, "other work", change.their_us > 0 ? name : "not run", change.own_us > 0 ? name : "not run");
  }
  Table table{title, {"call", "in", ">GPU time", "kernel"}};
  for (const auto& [time, pair] : rows) {
    if (table.rows.size() < 2 * most_changes) table.rows.insert(table.rows.end(), pair.begin(), pair.end());
  }
  return table;
}

void add_runs_on(const std::string& gpu, const Results& results, std::vector<Table>& parts) {
  const judge::CellIndex index(results);
  const size_t first = parts.size();
  parts.push_back({"The program on " + gpu,
                   {"cell", "GPU time", "wall time", ">first kernel after", ">host memory",
                    ">whole GPU's memory", "values"}});
  parts.push_back({"Calls with wrong values", {"cell", "call", "kernel", "what is wrong"}});
  for (const CellResult& cell : results.cells) {
    const GpuRun* const run = program_run(&cell, gpu);
    const GpuRun* const baseline = program_run(index.baseline_of(cell), gpu);
    if (run == nullptr) continue;
    const std::string label = label_of(results, cell);
    parts[first].rows.push_back(summary_row(label, *run, baseline));
    for (const ProgramCall& call : run->program.value().calls) {
      if (call.replay.status == CaseStatus::wrong_values)
        parts[first + 1].rows.push_back({label, call.replay.name, kernel_cell(&call), call.replay.reason});
    }
    if (baseline == nullptr || baseline == run || !run->cases[0].median_us || !baseline->cases[0].median_us)
      continue;
    const Verdict verdict = change_in(run->cases[0], baseline->cases[0]).verdict;
    if (verdict == Verdict::slower || verdict == Verdict::faster)
      parts.push_back(changes_table(fmt::format("Why {} is {}", label, name_of(verdict)), *run, *baseline));
  }
}

std::string loaded_text(const std::vector<LoadedVersion>& loaded, bool from_cell) {
  std::vector<std::string> names;
  for (const LoadedVersion& each : loaded) {
    const NvidiaLibrary* const library = find_library(each.name);
    if (each.from_cell == from_cell && library != nullptr)
      names.push_back(joined({library->title, each.version}, " "));
  }
  return names.empty() ? "none" : joined(names);
}

}  // namespace

std::vector<Table> program_parts(const Results& results) {
  std::vector<Table> parts;
  if (!results.program) return parts;
  std::set<std::string> gpus;
  Table loaded{"NVIDIA's libraries that it loaded", {"cell", "from the cell", "the program's own"}};
  for (const CellResult& cell : results.cells) {
    for (const GpuRun& run : cell.timings) {
      if (run.program) gpus.insert(run.gpu.name);
    }
    const auto& versions = cell.provenance.loaded;
    if (!versions || versions->empty()) continue;
    const std::string own = loaded_text(*versions, false);
    const bool repeats = !loaded.rows.empty() && loaded.rows.front().back() == own && own != "none";
    loaded.rows.push_back(
        {label_of(results, cell), loaded_text(*versions, true), repeats ? "as in the first" : own});
  }
  for (const std::string& gpu : gpus) add_runs_on(gpu, results, parts);
  parts.push_back(std::move(loaded));
  std::erase_if(parts, [](const Table& part) { return part.rows.empty(); });
  return parts;
}

}  // namespace matrix::report
