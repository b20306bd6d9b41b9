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

namespace matrix::report {
namespace {

constexpr size_t most_pitfalls = 6;
constexpr size_t longest_item = 600;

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
          ? fmt::format("at most {} {}", format_bytes(*goal.limits.size_budget),
                        goal.measure == recommend::SizeMeasure::shipped ? "shipped" : "compressed")
          : "no size budget",
      gpus.empty() ? "any GPU (choose with --gpu)" : "for " + listed(gpus, 8)};
  if (!advice.references.empty()) {
    parts.push_back(fmt::format("at most {:g}% slower over the suite and {:g}% on any case",
                                *goal.limits.slowdown * 100, *goal.limits.case_slowdown * 100));
  }
  return fmt::format("Limits: {}.", joined(parts, "; "));
}

std::string verdict_of(const recommend::Assessment& cell, const recommend::Recommendation& advice) {
  if (advice.ships(cell.id)) return cell.time ? "ship" : "smallest";
  return cell.obstacles.empty() ? "" : recommend::obstacle_phrase(cell.obstacles.front());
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

Table built_table(const Results& results, const std::vector<Row>& rows,
                  const recommend::Recommendation& advice) {
  const auto axes = varying_axes(results);
  const bool by_axes = !axes.empty() && std::ranges::none_of(rows, [](const Row& row) {
    return row.assessment->label == row.cell->id;
  });
  Table table{.headings = by_axes ? axes : std::vector<std::string>{"cell"}};
  const size_t naming_columns = table.headings.size();
  table.headings.insert(table.headings.end(), {">shipped", ">compressed", ">installed", ">vs baseline",
                                               "lost kernels", "time", ">start-up", "verdict"});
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
                 verdict_of(*assessment, advice)});
  }
  drop_unmeasured_columns(table, naming_columns);
  return table;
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
  const std::vector<ProgramPart> parts = program_parts(results);
  for (const ProgramPart& part : std::span(parts).first(std::min(parts.size(), most_parts)))
    document.paragraph(part.title + ":").attach().limit(1'000, "in the HTML report").table(part.table);
}

Table best_links_table(const recommend::Recommendation& advice) {
  Table table{.headings = {"versions", "best link", ">size"}};
  for (const auto& best : advice.best_links)
    table.rows.push_back({best.versions, best.link, format_bytes(best.bytes)});
  return table;
}

}  // namespace

std::string terminal_summary(const Results& results, const recommend::Goal& goal) {
  const recommend::Recommendation advice = recommend::recommend(results, goal);
  const auto rows = rows_of(results, advice);
  Document document;
  document.title(results.name + ": " + tally(rows));
  document.table(built_table(results, rows, advice)).remarks(remarks_of(results, rows, advice));
  add_program_parts(document, results);
  // The decision comes last, where it stays in view.
  for (size_t i = 0; i < std::min(advice.avoid.size(), most_pitfalls); ++i) {
    const recommend::Pitfall& pitfall = advice.avoid[i];
    if (i > 0) document.attach();
    document.list("Avoid " + pitfall.subject, {pitfall.problem, pitfall.way_out});
  }
  if (advice.avoid.size() > most_pitfalls) {
    document.attach().paragraph(
        fmt::format("The HTML report has {} more to avoid.", advice.avoid.size() - most_pitfalls));
  }
  document.table(best_links_table(advice)).list(advice.headline, advice.reasons);
  return document.attach().list("", {limits_phrase(goal, advice)}).text();
}

std::string markdown_report(const Results& results, const recommend::Goal& goal) {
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
  cells.limit(35'000, rest).table(built_table(results, rows, advice));
  cells.limit(10'000, rest).remarks(remarks);
  Document document;
  document.title(results.name + ": " + advice.headline);
  document.limit(4'000, rest).lines(advice.reasons);
  document.limit(3'000, rest).table(best_links_table(advice));
  document.limit(6'000, rest).remarks(avoid);
  document.paragraph(limits_phrase(goal, advice));
  add_program_parts(cells, results);
  return document.fold("Cells: " + tally(rows), cells).markdown();
}

}  // namespace matrix::report
