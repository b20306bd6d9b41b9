#include "ci/history/past.hpp"

#include "ci/history/history_trends.hpp"
#include "ci/history/steps.hpp"

namespace matrix::ci {
namespace {

// How far before the accepted run the gates look for a figure that it lacks.
constexpr ptrdiff_t runs_to_look_back = 14;

using FigureKey = std::tuple<Axes, Metric, std::string, std::string, std::string>;

// A lucky night must not become the level. So a time lowers it at once only by more than the gates' limit,
// since the way back would fail them, and by less only once several runs have held it.
size_t level_of_times(const Series& series, size_t first, double limit) {
  const std::vector<double>& times = series.values;
  size_t level = first;
  for (size_t i = first + 1; i < times.size(); ++i) {
    const double noise =
        std::max(standard_errors * series.noise, check::noise_floor_of(series.shape) / times[level]);
    const auto held =
        times.begin() + static_cast<ptrdiff_t>(std::max(i + 1, level + runs_to_confirm) - runs_to_confirm);
    const auto slowest = std::max_element(held, times.begin() + static_cast<ptrdiff_t>(i) + 1);
    if (times[i] * (1 + std::max(limit, noise)) < times[level]) {
      level = i;
    } else if (*slowest * std::max(least_step, 1 + noise) < times[level]) {
      level = slowest - times.begin();
    }
  }
  return level;
}

// The places of the runs that hold a series' level. Each run that added kernels holds it for those.
std::vector<size_t> level_places(const Series& series, size_t first, double limit) {
  if (series.metric == Metric::time_us) return {level_of_times(series, first, limit)};
  std::vector<size_t> places{first};
  for (size_t i = first + 1; i < series.values.size(); ++i) {
    const double best = series.values[places.back()];
    if (series.metric == Metric::kernels && series.values[i] > best) places.push_back(i);
    if (series.metric != Metric::kernels && series.values[i] <= best) places.back() = i;
  }
  return places;
}

// Noise alone puts half of all runs above the level, so a run counts only beyond it, and with some of today's
// excess.
size_t beginning_of_excess(const Series& series, size_t level, double today) {
  const double base = series.values[level];
  const double above = base + std::max(std::min((today - base) / 20, base / 100), 3 * series.noise * base);
  size_t first = series.values.size();
  while (first > level + 1 && series.values[first - 1] > above) --first;
  return first;
}

double tightest_slowdown(const Results& results) {
  double limit = check::usual_slowdown;
  for (const GateSet& set : results.gates) {
    for (const auto& amount : {set.slowdown, set.case_slowdown})
      limit = std::min(limit, amount.value_or(Amount{limit}).value);
  }
  return limit;
}

// The runs before these results, from a little before the level on; and the level's place among them.
std::pair<std::vector<StoredRun>, size_t> runs_that_count(const HistoryFile& history, const Results& results,
                                                          std::optional<int64_t> own_id, Past& past) {
  std::vector<StoredRun> runs = history.runs(results.name);
  auto end = std::ranges::find_if(
      runs, [&](const StoredRun& run) { return run.id == own_id || run.created > results.created; });
  if (end != runs.end() && end->id == own_id && end->accepted) {
    past.notice = fmt::format("This run was accepted as the new level: {}", sentence(*end->accepted));
    return {{*end}, 0};
  }
  runs.erase(end, runs.end());
  for (const Level& level : history.levels(results.name)) {
    const auto accepted = std::ranges::find(runs, level.run, &StoredRun::id);
    if (accepted == runs.end()) continue;
    std::vector<StoredRun> kept(accepted - std::min(runs_to_look_back, accepted - runs.begin()),
                                accepted + 1);
    const size_t place = kept.size() - 1;
    std::copy_if(accepted + 1, runs.end(), std::back_inserter(kept),
                 [&](const StoredRun& run) { return run.id > level.newest_run; });
    return {kept, place};
  }
  return {runs, 0};
}

// For one run: by cell, the cases (GPU model, name and shape) whose level it holds. Three empty names stand
// for the size and the kernels.
using Holdings = std::map<Axes, std::set<std::tuple<std::string, std::string, std::string>>>;

// The sizes of a run since the accepted one stay, to explain a change. They cannot be below the level.
void keep_only(Results& results, const Holdings& holdings, bool before_accepted) {
  for (CellResult& cell : results.cells) {
    const auto held = holdings.find(cell.axes);
    const auto holds = [&](const std::string& gpu, const std::string& name, const std::string& shape) {
      return held != holdings.end() && held->second.contains({gpu, name, shape});
    };
    if (before_accepted && !holds("", "", ""))
      std::tie(cell.size, cell.coverage) = std::pair(std::nullopt, std::nullopt);
    for (GpuRun& run : cell.timings)
      std::erase_if(run.cases, [&](const CaseResult& each) {
        return !holds(run.gpu.name, each.name, each.description);
      });
    std::erase_if(cell.timings, [](const GpuRun& run) { return run.cases.empty(); });
  }
}

}  // namespace

std::string Past::beginning_of(const Axes& cell, const check::Check& check) const {
  if (check.outcome != check::Outcome::over || (check.gate != Gate::growth && check.gate != Gate::slowdown))
    return "";
  const auto found = beginnings.find({cell, check.gpu, check.case_name});
  return found == beginnings.end()
             ? ""
             : fmt::format("it began with run {} of {}", found->second.id, found->second.created);
}

Past past_of(const HistoryFile& history, const Results& results) {
  Past past{.other_matrices = history.matrices()};
  std::erase(past.other_matrices, results.name);
  const std::optional<int64_t> own_id = history.find(results);
  if (own_id)
    past.accept_command = shell_join(
        {"matrix", "history", history.path(), "--accept", std::to_string(*own_id), "--reason", "TEXT"});
  Trends trends{.matrix = results.name};
  size_t level_place = 0;
  std::tie(trends.runs, level_place) = runs_that_count(history, results, own_id, past);
  if (trends.runs.empty()) return past;

  std::map<FigureKey, double> today;
  for (const Figure& each : figures_of(results))
    today[FigureKey(each.cell.axes, each.metric, each.gpu, each.case_name, each.shape)] = each.value;
  std::map<int64_t, size_t> places;
  for (const StoredRun& run : trends.runs) places.emplace(run.id, places.size());
  std::map<size_t, Holdings, std::greater<>> holdings{{level_place, {}}};
  const KnownCells known = read_series(history, trends);
  for (const Series& series : trends.series) {
    const Axes& axes = known.at(series.cell).axes;
    const auto now = today.find({axes, series.metric, series.gpu, series.case_name, series.shape});
    const auto since_level =
        std::ranges::find_if(series.runs, [&](int64_t run) { return places.at(run) >= level_place; });
    // What the accepted run no longer had may stay away.
    if (since_level == series.runs.end() && now == today.end()) continue;
    const size_t first = std::min<size_t>(since_level - series.runs.begin(), series.runs.size() - 1);
    const std::vector<size_t> levels = level_places(series, first, tightest_slowdown(results));
    for (const size_t level : levels)
      holdings[places.at(series.runs[level])][axes].emplace(series.gpu, series.case_name, series.shape);
    if (now == today.end() || (series.metric != Metric::time_us && series.metric != Metric::shipped_bytes))
      continue;
    if (const size_t began = beginning_of_excess(series, levels[0], now->second); began < series.runs.size())
      past.beginnings[{axes, series.gpu, series.case_name}] = trends.runs[places.at(series.runs[began])];
  }
  for (const auto& [place, held] : holdings) {
    const StoredRun& run = trends.runs[place];
    EarlierRun& earlier = past.runs.emplace_back(EarlierRun{history.results_of(run.id)});
    if (place + 1 < trends.runs.size()) earlier.name = fmt::format("run {} of {}", run.id, run.created);
    keep_only(earlier.results, held, place < level_place);
  }
  return past;
}

}  // namespace matrix::ci
