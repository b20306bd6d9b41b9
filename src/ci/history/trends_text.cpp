// What `matrix history` prints: the steps, told once for each cause, and then each cell's course.
#include "ci/history/trends_text.hpp"

#include <cmath>
#include <span>

#include "ci/history/steps.hpp"
#include "core/document/document.hpp"
#include "core/results/wording.hpp"
#include "core/text/units.hpp"

namespace matrix::ci {
namespace {

constexpr size_t most_causes = 20;
constexpr size_t most_lines_for_a_cause = 5;
constexpr size_t most_rows = 200;

// The last runs. A full bar is at least a tenth above an empty one, so that noise looks flat.
std::string sparkline(const std::vector<double>& values) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::span last = std::span(values).last(std::min<size_t>(values.size(), 30));
  const auto [least, most] = std::ranges::minmax(last);
  const double range = std::max({most - least, least / 10, 1e-9});
  std::string line;
  for (const double value : last) line += bars.at(std::lround((value - least) / range * (bars.size() - 1)));
  return line;
}

void add_steps(Document& document, const Trends& trends) {
  ByReason by_cause;
  for (const StepChange& step : trends.steps) {
    by_cause.add(fmt::format("Run {}, {}: {}", step.run, step.created,
                             step.cause.empty() ? check::unknown_change : step.cause),
                 joined({trends.series[step.series].cell + ", " + step.summary, step.evidence}, "; "));
  }
  const auto& causes = by_cause.groups();
  for (const auto& [heading, lines] : std::span(causes).first(std::min(causes.size(), most_causes)))
    document.list(heading, first_of(lines, most_lines_for_a_cause));
  if (causes.size() > most_causes)
    document.paragraph(fmt::format("and {} older; --format json has all", causes.size() - most_causes));
}

// One line for a cell on a GPU: the geometric mean of its cases' times, against the first run. Each case
// moves the index on from the last run that measured it, so that a case which joins or misses a run moves
// nothing.
std::vector<double> time_index(const std::vector<const Series*>& cases, const std::vector<StoredRun>& runs) {
  std::map<int64_t, std::vector<std::pair<const Series*, size_t>>> points_by_run;
  for (const Series* series : cases) {
    for (size_t i = 0; i < series->runs.size(); ++i) points_by_run[series->runs[i]].emplace_back(series, i);
  }
  std::map<int64_t, double> index_by_run;
  std::vector<double> index;
  for (const StoredRun& run : runs) {
    if (!points_by_run.contains(run.id)) continue;
    double sum = 0;
    int count = 0;
    for (const auto& [series, i] : points_by_run.at(run.id)) {
      if (i == 0) continue;
      sum += std::log(index_by_run.at(series->runs[i - 1]) * series->values[i] / series->values[i - 1]);
      ++count;
    }
    const double unmoved = index.empty() ? 1 : index.back();
    index_by_run[run.id] = index.emplace_back(count > 0 ? std::exp(sum / count) : unmoved);
  }
  return index;
}

Table courses_of(const Trends& trends) {
  std::map<std::tuple<std::string, Metric, std::string>, std::vector<const Series*>> groups;
  for (const Series& series : trends.series)
    groups[{series.cell, series.metric, series.gpu}].push_back(&series);
  Table table{"Each cell over time",
              {"cell", "figure", ">runs", ">latest", ">since the first", "last 30 runs"}};
  for (const auto& [key, members] : groups) {
    const auto& [cell, metric, gpu] = key;
    const std::vector<double> values =
        metric == Metric::time_us ? time_index(members, trends.runs) : members[0]->values;
    const auto latest = static_cast<uint64_t>(values.back());
    const auto change = static_cast<int64_t>(values.back() - values.front());
    std::vector<std::string> row{cell,
                                 "size",
                                 format_count(values.size()),
                                 format_bytes(latest),
                                 format_byte_change(change),
                                 sparkline(values)};
    if (metric == Metric::lost_kernels) {
      std::tie(row[1], row[3], row[4]) =
          std::tuple("lost kernels", format_count(latest), fmt::format("{:+}", change));
    } else if (metric == Metric::time_us) {
      row[1] = "time on " + gpu;
      row[3] = members.size() == 1 ? format_microseconds(members[0]->values.back())
                                   : count_of(members.size(), "case");
      row[4] = format_ratio(values.back());
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

}  // namespace

std::string trends_text(const Trends& trends, bool markdown, const std::string& file) {
  Document document;
  document.paragraph(fmt::format("{}: {} from {} to {}, with {}.", trends.matrix,
                                 count_of(trends.runs.size(), "run"), trends.runs.front().created,
                                 trends.runs.back().created, count_of(trends.steps.size(), "step change")));
  if (trends.runs.size() < 2 * runs_to_confirm)
    document.attach().paragraph(fmt::format("Finding a step in timings takes {} runs.", 2 * runs_to_confirm));
  Lines accepted;
  for (const StoredRun& run : trends.runs) {
    if (run.accepted) accepted.push_back(fmt::format("Run {} of {}: {}", run.id, run.created, *run.accepted));
  }
  if (!accepted.empty()) document.list("Accepted as the new level", accepted);
  add_steps(document, trends);
  if (!file.empty() && !markdown && !trends.steps.empty()) {
    const std::string run = std::to_string(trends.steps.front().run);
    document.next({{{"matrix", "history", file, "--export", run}, "the results of the newest step's run"}});
  }
  Table courses = courses_of(trends);
  const size_t rows = courses.rows.size();
  courses.rows.resize(std::min(rows, most_rows));
  document.table(courses);
  if (rows > most_rows) document.paragraph(and_more(rows - most_rows) + "; narrow them with --cell");
  return document.rendered(markdown);
}

}  // namespace matrix::ci
