// The report as text: for the terminal, and as Markdown.
#include <algorithm>

#include "core/document/document.hpp"
#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "matrix/report/notes.hpp"
#include "matrix/report/program_parts.hpp"
#include "matrix/report/report.hpp"
#include "matrix/report/spelled.hpp"

namespace matrix::report {
namespace {

constexpr size_t most_pitfalls = 6;
constexpr size_t longest_item = 600;
// A taller table of cells is summed up.
constexpr size_t most_cell_rows = 12;

struct Row {
  const CellResult* cell;
  const recommend::Assessment* assessment;
};

// The assessments are those of the chosen cells, in the cells' order.
std::vector<Row> rows_of(const Results& results, const recommend::Recommendation& advice) {
  std::vector<Row> rows;
  for (const auto& cell : results.cells) {
    if (rows.size() < advice.cells.size() && advice.cells[rows.size()].id == cell.id) {
      rows.push_back({&cell, &advice.cells[rows.size()]});
    }
  }
  return rows;
}

std::string tally(const std::vector<Row>& rows) {
  std::map<CellStatus, size_t> counts;
  for (const Row& row : rows) ++counts[row.cell->status];
  std::vector<std::string> parts;
  for (const auto& [status, count] : counts) parts.push_back(format_count(count) + " " + name_of(status));
  return rows.empty() ? "no cells" : joined(parts);
}

std::string limits_phrase(const recommend::Goal& goal, const recommend::Recommendation& advice) {
  std::vector<std::string> gpus;
  for (const Arch gpu : goal.limits.gpus) gpus.push_back(gpu_label(gpu));
  std::vector<std::string> parts{
      goal.limits.size_budget
          ? fmt::format("at most {} {}", budget_text(*goal.limits.size_budget),
                        goal.measure == recommend::SizeMeasure::shipped ? "shipped" : "compressed")
          : "no size budget",
      gpus.empty() ? "any GPU (choose with --gpu)" : "for " + listed(gpus, 8)};
  if (!advice.references.empty()) {
    parts.push_back(fmt::format("at most {:g}% slower over the suite and {:g}% on any case",
                                *goal.limits.slowdown * 100, *goal.limits.case_slowdown * 100));
  }
  return fmt::format("Limits: {}.", joined(parts, "; "));
}

std::string verdict_of(const Row& row, const recommend::Recommendation& advice) {
  const recommend::Assessment& cell = *row.assessment;
  if (advice.ships(cell.id)) return cell.time ? "ship" : "smallest";
  if (cell.obstacles.empty()) return "meets the limits";
  if (row.cell->status != CellStatus::ok) return name_of(row.cell->status);
  const recommend::Obstacle obstacle = cell.obstacles.front();
  const auto check = std::ranges::find(cell.checks, obstacle, &check::Check::reason);
  const auto gpu = check != cell.checks.end() ? architecture_named(check->gpu) : std::nullopt;
  if (obstacle == recommend::Obstacle::not_timed && advice.references.empty())
    return "drops a library, so it must be timed";
  if (obstacle != recommend::Obstacle::no_code || !gpu) return recommend::obstacle_phrase(obstacle);
  return (check->problem.kind == "ptx-only-for-gpu" ? "only PTX for " : "no code for ") + gpu_name(*gpu);
}

// "wrong values (cudnn 9.14); loses kernels (8 builds)".
std::string verdicts_phrase(const std::vector<Row>& rows, const recommend::Recommendation& advice) {
  std::vector<Row> gravest_first = rows;
  std::ranges::stable_sort(gravest_first, {}, [](const Row& row) { return row.assessment->obstacles; });
  ByReason verdicts;
  for (const Row& row : gravest_first) verdicts.add(verdict_of(row, advice), row.assessment->label);
  Lines parts;
  for (const auto& [verdict, labels] : verdicts.groups())
    parts.push_back(fmt::format("{} ({})", verdict,
                                labels.size() == 1 ? labels.front() : count_of(labels.size(), "build")));
  return joined(first_of(std::move(parts), 4), "; ");
}

std::string change_of(const CellResult& cell) {
  if (cell.baseline == cell.id) return "baseline";
  return cell.size->increase_bytes ? format_byte_change(*cell.size->increase_bytes) : "-";
}

std::string lost_of(const CellResult& cell) {
  if (!cell.coverage) return "not measured";
  auto sms = architectures_with_losses(*cell.coverage);
  for (auto& sm : sms) sm = gpu_name(architecture_named(sm).value());
  return format_count(cell.coverage->lost) + (sms.empty() ? "" : " (" + listed(sms, 3) + ")");
}

std::string time_of(const recommend::Assessment& cell, const recommend::Recommendation& advice) {
  if (!cell.time) return "not measured";
  if (advice.is_reference(cell.id, cell.time->gpu)) return "reference";
  const recommend::RelativeTime& time = *cell.time;
  return time.low == time.high ? format_ratio(time.ratio) : format_interval(time.ratio, time.low, time.high);
}

// With the first call, which is where lazy loading and PTX compilation take their time.
std::string startup_of(const CellResult& cell) {
  std::optional<double> longest;
  for (const auto& run : cell.timings) {
    if (run.startup.empty()) continue;
    longest = std::max(longest.value_or(0), run.startup.front().load_ms + run.startup.front().first_call_ms);
  }
  return longest ? fmt::format("{:.1f} ms", *longest) : "not measured";
}

void drop_unmeasured_columns(Table& table, size_t first) {
  for (size_t column = table.headings.size(); column-- > first;) {
    if (!std::ranges::all_of(table.rows, [&](const auto& row) { return row[column] == "not measured"; }))
      continue;
    const auto offset = static_cast<std::ptrdiff_t>(column);
    table.headings.erase(table.headings.begin() + offset);
    for (auto& row : table.rows) row.erase(row.begin() + offset);
  }
}

Table built_table(const std::string& title, const Results& results, const std::vector<Row>& rows,
                  const recommend::Recommendation& advice) {
  const auto axes = varying_axes(results);
  const bool by_axes = !axes.empty() && std::ranges::none_of(rows, [](const Row& row) {
    return row.assessment->label == row.cell->id;
  });
  Table table{title, by_axes ? axes : std::vector<std::string>{"cell"}};
  const size_t naming_columns = table.headings.size();
  table.headings.insert(table.headings.end(),
                        {">shipped", ">compressed", ">installed", ">size vs baseline", "lost kernels",
                         "time (99% interval)", ">start-up", "verdict"});
  for (const auto& [cell, assessment] : rows) {
    if (cell->status != CellStatus::ok || !cell->size) continue;
    auto& line = table.rows.emplace_back();
    for (size_t i = 0; i < naming_columns; ++i) {
      line.push_back(!by_axes ? cell->id : cell->axes.contains(axes[i]) ? cell->axes.at(axes[i]) : "");
    }
    line.insert(line.end(),
                {format_bytes(cell->size->shipped_bytes), format_bytes(cell->size->deflated_bytes),
                 cell->size->installed_bytes ? format_bytes(*cell->size->installed_bytes) : "not measured",
                 change_of(*cell), lost_of(*cell), time_of(*assessment, advice), startup_of(*cell),
                 verdict_of({cell, assessment}, advice)});
  }
  // A program's cells may swap no library at all.
  for (Lines& line : table.rows) {
    if (results.program && line[naming_columns] == format_bytes(0))
      std::fill_n(line.begin() + static_cast<std::ptrdiff_t>(naming_columns), 4, "not measured");
  }
  drop_unmeasured_columns(table, naming_columns);
  return table;
}

// The chosen builds and their baselines, and then the smallest, those that meet the limits first.
void add_cells(Document& document, const Results& results, std::vector<Row> rows,
               const recommend::Recommendation& advice, bool all) {
  const std::string title = results.name + ": " + tally(rows);
  std::erase_if(rows, [](const Row& row) { return row.cell->status != CellStatus::ok || !row.cell->size; });
  std::vector<Row> rest;
  if (!all && rows.size() > most_cell_rows + 1) {
    std::set<std::string> first;
    for (const Row& row : rows) {
      if (advice.ships(row.cell->id)) first.insert({row.cell->id, row.cell->baseline});
    }
    std::ranges::stable_sort(rows, {}, [&](const Row& row) {
      return std::tuple(!first.contains(row.cell->id), !row.assessment->obstacles.empty(),
                        row.assessment->bytes);
    });
    rest.assign(rows.begin() + most_cell_rows / 2, rows.end());
    rows.resize(most_cell_rows / 2);
  }
  rows.empty() ? document.paragraph(title) : document.table(built_table(title, results, rows, advice));
  if (!rest.empty())
    document.attach().paragraph(fmt::format("{}: {}", and_more(rest.size()), verdicts_phrase(rest, advice)));
}

std::vector<Remark> remarks_of(const Results& results, const std::vector<Row>& rows,
                               const recommend::Recommendation& advice) {
  std::vector<Remark> remarks;
  for (const auto& [gpu, id] : advice.references) {
    const auto reference = std::ranges::find(advice.cells, id, &recommend::Assessment::id);
    remarks.push_back(
        {"time on " + gpu,
         "against " + (!advice.each.empty() ? "the reference of each " + listed(*results.ship_each)
                       : reference == advice.cells.end() ? id
                                                         : reference->label)});
  }
  std::vector<const CellResult*> cells;
  for (const Row& row : rows) cells.push_back(row.cell);
  for (const auto& note : notes_of(results, cells)) {
    remarks.push_back({fmt::format("{} ({})", note.topic, note.subject), note.text});
  }
  // These findings put the table's own figures in doubt.
  ByReason doubts;
  for (const CellResult* cell : cells) {
    for (const Problem& finding : cell->findings) {
      if (finding.kind == "uncounted-library" || finding.kind == "prebuilt-artifact" ||
          finding.kind == "axis-ignored" || finding.kind == "version-check-lifted" ||
          (finding.kind == "import-fails" && finding.severity != Severity::error))
        doubts.add(joined({sentence(finding.summary), sentence(finding.remedy)}, " "), cell->id);
    }
  }
  for (const auto& [text, ids] : doubts.groups())
    remarks.push_back(
        {fmt::format("warning ({})", ids.size() == 1 ? ids.front() : count_of(ids.size(), "cell")), text});
  for (const auto& notice : results.notices) remarks.push_back({"notice", notice});
  return remarks;
}

void add_program_parts(Document& document, const Results& results) {
  constexpr size_t most_parts = 8;
  const std::vector<Table> parts = program_parts(results);
  for (const Table& part : std::span(parts).first(std::min(parts.size(), most_parts)))
    document.limit(2'000, "in the HTML report").table(part);
}

Table best_links_table(const recommend::Recommendation& advice) {
  Table table{"The smallest link that meets the limits, for each version",
              {"versions", "best link", ">size"}};
  for (const auto& best : advice.best_links)
    table.rows.push_back({best.versions, best.link, format_bytes(best.bytes)});
  return table;
}

// What went wrong stands near the top: the first cell that failed, and the builds that were ruled out.
Lines decision_lines(const Results& results, const std::vector<Row>& rows,
                     const recommend::Recommendation& advice) {
  constexpr size_t longest_reason = 240;
  Lines lines;
  std::vector<Row> ruled_out;
  std::vector<const CellResult*> cells;
  for (const Row& row : rows) {
    cells.push_back(row.cell);
    if (row.cell->status == CellStatus::ok && !row.assessment->obstacles.empty()) ruled_out.push_back(row);
  }
  const bool any_built = std::ranges::count(cells, CellStatus::ok, &CellResult::status) > 0;
  for (const Note& note : notes_of(results, cells)) {
    if (!lines.empty() || note.kind != "status" || (any_built && note.topic != name_of(CellStatus::failed)))
      continue;
    const std::string reason =
        results.program ? failure_in_a_line(note.text) : note.text.substr(0, note.text.find('\n'));
    lines.push_back(fmt::format("{} ({}): {}", note.topic, note.subject, shortened(reason, longest_reason)));
  }
  if (!ruled_out.empty()) lines.push_back(fmt::format("Ruled out: {}.", verdicts_phrase(ruled_out, advice)));
  const size_t before =
      advice.each.empty() ? std::min<size_t>(advice.reasons.size(), 1) : advice.reasons.size();
  Lines reasons = advice.reasons;
  reasons.insert(reasons.begin() + static_cast<std::ptrdiff_t>(before), lines.begin(), lines.end());
  return reasons;
}

std::vector<NextStep> report_steps(const recommend::Goal& goal, const Results& results, size_t rows,
                                   const SummaryOptions& options) {
  const auto report = [&](const Lines& flags) {
    Lines words = {"matrix", "report"};
    for (const Lines* part : {&options.places, &flags}) words.insert(words.end(), part->begin(), part->end());
    return words;
  };
  if (options.places.empty()) return {};
  if (rows == 0) return {{{"matrix", "doctor"}, "checks the compiler, the containers and the registries"}};
  std::vector<NextStep> steps;
  if (!results.program && goal.limits.gpus.empty()) {
    steps.push_back({report({"--gpu", "T4,H100"}), "decides again, for the GPUs that you name"});
  } else {
    steps.push_back({report({"--out", "report.html"}), "a page with the charts and all the evidence"});
  }
  if (!options.all && rows > most_cell_rows + 1) steps.push_back({report({"--all"}), "every cell"});
  return steps;
}

}  // namespace

std::string terminal_summary(const Results& stored, const recommend::Goal& asked,
                             const SummaryOptions& options) {
  const SpelledRun spelled(stored, asked);
  const auto& [results, goal] = std::tie(spelled.results(), spelled.goal());
  const recommend::Recommendation advice = recommend::recommend(results, goal);
  const auto rows = rows_of(results, advice);
  Document document;
  document.list(advice.headline, decision_lines(results, rows, advice))
      .attach()
      .list("", {limits_phrase(goal, advice)});
  for (size_t i = 0; i < std::min(advice.avoid.size(), most_pitfalls); ++i) {
    const recommend::Pitfall& pitfall = advice.avoid[i];
    if (i > 0) document.attach();
    document.list("Avoid " + pitfall.subject, {pitfall.problem, pitfall.way_out});
  }
  if (advice.avoid.size() > most_pitfalls) {
    document.attach().paragraph(
        fmt::format("The HTML report has {} more to avoid.", advice.avoid.size() - most_pitfalls));
  }
  const auto built =
      std::ranges::count(rows, CellStatus::ok, [](const Row& row) { return row.cell->status; });
  document.next(report_steps(goal, results, built, options));
  add_cells(document, results, rows, advice, options.all);
  document.remarks(remarks_of(results, rows, advice));
  add_program_parts(document, results);
  Table best = best_links_table(advice);
  if (options.all || best.rows.size() <= most_cell_rows) document.table(std::move(best));
  return document.text();
}

std::string markdown_report(const Results& stored, const recommend::Goal& asked) {
  const SpelledRun spelled(stored, asked);
  const auto& [results, goal] = std::tie(spelled.results(), spelled.goal());
  const recommend::Recommendation advice = recommend::recommend(results, goal);
  const auto rows = rows_of(results, advice);
  std::vector<Remark> avoid;
  avoid.reserve(advice.avoid.size());
  for (const auto& pitfall : advice.avoid)
    avoid.push_back({"Avoid " + pitfall.subject,
                     shortened(joined({pitfall.problem, pitfall.way_out}, " "), longest_item)});
  auto remarks = remarks_of(results, rows, advice);
  for (auto& remark : remarks) remark.text = shortened(remark.text, longest_item);
  // GitHub refuses a comment of more than 65,536 characters.
  constexpr const char* rest = "in the HTML report";
  Document cells;
  cells.limit(35'000, rest).table(built_table("Every build", results, rows, advice));
  cells.limit(10'000, rest).remarks(remarks);
  Document document;
  document.title(results.name + ": " + advice.headline);
  document.limit(4'000, rest).lines(decision_lines(results, rows, advice));
  document.limit(3'000, rest).table(best_links_table(advice));
  document.limit(6'000, rest).remarks(avoid);
  document.paragraph(limits_phrase(goal, advice));
  add_program_parts(cells, results);
  return document.fold("Cells: " + tally(rows), cells).markdown();
}

}  // namespace matrix::report
