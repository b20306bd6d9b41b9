#include "ci/history/history_trends.hpp"

#include "check/timing/causes.hpp"
#include "check/timing/difference.hpp"
#include "ci/history/steps.hpp"
#include "core/formats/json.hpp"
#include "core/system/interrupt.hpp"
#include "core/text/units.hpp"

namespace matrix::ci {
namespace {

// A project's binaries move by a few bytes with every commit.
constexpr double least_size_step = 0.001;

std::string chosen_matrix(const HistoryFile& history, const std::string& typed) {
  const std::vector<std::string> names = history.matrices();
  if (names.empty()) throw InputError("the history holds no runs yet");
  if (typed.empty() && names.size() == 1) return names.front();
  if (typed.empty())
    throw InputError("the history holds {}; choose one with --matrix", listed(names, names.size()));
  if (std::ranges::count(names, typed) == 0)
    throw InputError("the history has no matrix '{}'; {}", typed, spelling_hint(typed, names));
  return typed;
}

std::vector<Step> steps_in(const Series& series) {
  if (series.metric == Metric::time_us)
    return steps_in_times(series.values, series.noise, check::noise_floor_of(series.shape));
  return steps_in_counts(series.values, series.metric == Metric::shipped_bytes ? least_size_step : 0);
}

std::string summary_of(const Series& series, const Step& step) {
  const auto whole = [](double value) { return static_cast<uint64_t>(value); };
  if (series.metric == Metric::lost_kernels)
    return fmt::format("lost kernels: {} → {}", format_count(whole(step.before)),
                       format_count(whole(step.after)));
  if (series.metric == Metric::shipped_bytes) {
    return fmt::format("size: {} → {} ({})", format_bytes(whole(step.before)),
                       format_bytes(whole(step.after)),
                       format_byte_change(static_cast<int64_t>(step.after - step.before)));
  }
  return fmt::format("{} on {}: {} → {} ({})", series.case_name, series.gpu, format_microseconds(step.before),
                     format_microseconds(step.after), format_ratio(step.after / step.before));
}

struct OpenedRun {
  explicit OpenedRun(Results stored) : results(std::move(stored)), index(results) {}

  check::Subject find(const CellResult& known) const {
    const CellResult* const cell = index.find_same(known);
    if (cell == nullptr)
      throw InputError("the history's run of {} lacks the cell {}", results.created, known.id);
    return check::subject_of(results, *cell, "the earlier run");
  }

  Results results;
  judge::CellIndex index;
};

void explain_step(StepChange& step, const Series& series, const check::Timed& before,
                  const check::Timed& after) {
  step.changes = check::changes_between(before, after);
  step.cause = check::changes_text(before, after);
  step.evidence = check::file_changes_text(check::file_changes(before.subject, after.subject));
  if (before.run == nullptr || after.run == nullptr || step.after < step.before) return;
  const auto was = std::ranges::find(before.run->cases, series.case_name, &CaseResult::name);
  const auto is = std::ranges::find(after.run->cases, series.case_name, &CaseResult::name);
  step.causes = check::causes_against({after, *is}, {before, *was}, before.subject.name);
  step.evidence += (step.evidence.empty() ? "" : "; ") + step.causes.front().evidence;
}

// Steps come sorted by their two runs, so that only two are open at a time.
void explain(const HistoryFile& history, const KnownCells& known, Trends& trends) {
  std::map<int64_t, OpenedRun> opened;
  for (StepChange& step : trends.steps) {
    throw_if_interrupted();
    std::erase_if(opened, [&](const auto& entry) {
      return entry.first != step.run && entry.first != step.previous_run;
    });
    for (const int64_t run : {step.run, step.previous_run}) {
      if (!opened.contains(run)) opened.emplace(run, history.results_of(run));
    }
    const Series& series = trends.series[step.series];
    const CellResult& cell = known.at(series.cell);
    const check::Subject before = opened.at(step.previous_run).find(cell);
    const check::Subject after = opened.at(step.run).find(cell);
    explain_step(step, series, {before, before.run_on(series.gpu)}, {after, after.run_on(series.gpu)});
  }
}

}  // namespace

// An id depends on the order of the matrix's axes. So where that changed, a cell's series are joined under
// its latest id.
KnownCells read_series(const HistoryFile& history, Trends& trends) {
  trends.series = history.series(trends.matrix, trends.runs);
  std::map<int64_t, size_t> age;
  for (size_t i = 0; i < trends.runs.size(); ++i) age[trends.runs[i].id] = trends.runs.size() - i;
  std::map<std::string, size_t> last_seen;
  for (const Series& series : trends.series) {
    size_t& least = last_seen.try_emplace(series.cell, trends.runs.size()).first->second;
    least = std::min(least, age.at(series.runs.back()));
  }
  std::set<size_t> ages;
  for (const auto& [id, seen] : last_seen) ages.insert(seen);
  KnownCells known;
  std::map<std::string, std::string> latest_ids;
  std::map<Axes, std::pair<std::string, size_t>> by_axes;
  for (const size_t seen : ages) {
    const Results results = history.results_of(trends.runs[trends.runs.size() - seen].id);
    for (const CellResult& cell : results.cells) {
      const auto& [id, found_at] = by_axes.try_emplace(cell.axes, cell.id, seen).first->second;
      const std::string& latest =
          latest_ids.try_emplace(cell.id, found_at == seen || cell.axes.empty() ? cell.id : id).first->second;
      known.try_emplace(latest, CellResult{.id = latest, .axes = cell.axes});
    }
  }
  std::map<std::tuple<std::string, Metric, std::string, std::string, std::string>, size_t> places;
  for (Series& series : std::exchange(trends.series, {})) {
    series.cell = latest_ids.at(series.cell);
    const auto [place, is_new] = places.try_emplace(
        {series.cell, series.metric, series.gpu, series.case_name, series.shape}, trends.series.size());
    if (is_new) {
      trends.series.push_back(std::move(series));
      continue;
    }
    Series& joined = trends.series[place->second];
    for (size_t i = 0; i < series.runs.size(); ++i) {
      const auto at = std::ranges::find_if(
                          joined.runs, [&](int64_t run) { return age.at(run) < age.at(series.runs[i]); }) -
                      joined.runs.begin();
      joined.runs.insert(joined.runs.begin() + at, series.runs[i]);
      joined.values.insert(joined.values.begin() + at, series.values[i]);
    }
  }
  return known;
}

Trends trends_of(const HistoryFile& history, const TrendFilter& filter) {
  Trends trends{.matrix = chosen_matrix(history, filter.matrix)};
  trends.runs = history.runs(trends.matrix, filter.last_runs);
  const KnownCells known = read_series(history, trends);
  std::erase_if(trends.series, [](const Series& series) { return series.metric == Metric::kernels; });
  const size_t hidden = std::erase_if(trends.series, [&](const Series& series) {
    return !matches_glob(filter.cell, series.cell) || !matches_glob(filter.case_name, series.case_name);
  });
  if (hidden > 0 && trends.series.empty())
    throw InputError("the history has no cell '{}' with a case '{}'", filter.cell, filter.case_name);
  std::map<int64_t, std::string> created;
  for (const StoredRun& run : trends.runs) created[run.id] = run.created;
  for (size_t i = 0; i < trends.series.size(); ++i) {
    throw_if_interrupted();
    const Series& series = trends.series[i];
    for (const Step& step : steps_in(series)) {
      const int64_t run = series.runs[step.first];
      trends.steps.push_back({i, run, series.runs[step.first - 1], created.at(run), step.before, step.after,
                              summary_of(series, step)});
    }
  }
  std::ranges::stable_sort(trends.steps, std::greater(), [](const StepChange& step) {
    return std::tie(step.created, step.run, step.previous_run);
  });
  explain(history, known, trends);
  return trends;
}

std::string trends_json(const Trends& trends) {
  return json_text(as_json(trends), -1);
}

report::ExtraBlocks history_blocks(const HistoryFile& history, const Results& results) {
  return {{"history", trends_json(trends_of(history, {.matrix = results.name}))}};
}

}  // namespace matrix::ci
