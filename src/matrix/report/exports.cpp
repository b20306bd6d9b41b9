// The report for other programs: JUnit and CSV.
#include <algorithm>

#include <fmt/ranges.h>

#include "core/document/junit.hpp"
#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "matrix/report/report.hpp"

namespace matrix::report {
namespace {

JunitCase build_test(const CellResult& cell) {
  if (cell.status == CellStatus::ok) {
    return {.name = "build", .message = cell.size ? "ships " + format_bytes(cell.size->shipped_bytes) : ""};
  }
  return {.name = "build",
          .outcome = cell.status == CellStatus::failed ? JunitOutcome::error : JunitOutcome::skipped,
          .message = name_of(cell.status) + ": " + cell.reason};
}

std::string test_name(const check::Check& check) {
  if (!check.case_name.empty()) return check.case_name + " on " + check.gpu;
  switch (check.reason.value()) {
    case check::Reason::packaging_error:
      return check.problem.kind;
    case check::Reason::lost_kernels:
    case check::Reason::no_coverage:
      return "kernels";
    case check::Reason::no_code:
      return "GPUs served";
    case check::Reason::failed_gates:
      return "gates";
    case check::Reason::over_budget:
      return "size";
    default:
      return check.gpu.empty() ? "speed" : "speed on " + check.gpu;
  }
}

JunitCase test_of(const check::Check& check) {
  const Problem& problem = check.problem;
  const JunitOutcome if_not_known =
      check.reason == check::Reason::broken_cases ? JunitOutcome::error : JunitOutcome::skipped;
  return {test_name(check), check.outcome == check::Outcome::over ? JunitOutcome::failure : if_not_known,
          problem.summary.empty() ? problem.cause : problem.summary,
          std::string(trim(fmt::format("{}\n{}\n{}", problem.summary.empty() ? "" : problem.cause,
                                       check.evidence, problem.remedy)))};
}

// For a case that no check objects to. Its time was checked only on the GPUs that count.
JunitCase case_test(const CaseResult& result, const std::string& gpu, bool counts) {
  JunitCase test{.name = result.name + " on " + gpu, .message = result.reason};
  if (result.median_us) test.seconds = *result.median_us / 1e6;
  if (const auto& time = result.comparison)
    test.message = name_of(time->verdict) + ": " + format_interval(time->ratio, time->low, time->high);
  if (result.status != CaseStatus::ok) {
    test.message = name_of(result.status) + ": " + result.reason;
    test.outcome = result.status == CaseStatus::unsupported ? JunitOutcome::skipped : JunitOutcome::error;
  } else if (!counts) {
    test.message = "not on a target GPU; " + test.message;
    test.outcome = JunitOutcome::skipped;
  }
  return test;
}

JunitSuite suite_of(const CellResult& cell, const recommend::Assessment& assessment,
                    const recommend::Recommendation& advice, const recommend::Goal& goal) {
  JunitSuite suite{cell.id, {build_test(cell)}};
  if (cell.status != CellStatus::ok) return suite;
  auto& tests = suite.cases;
  tests.push_back(cell.coverage
                      ? JunitCase{"kernels"}
                      : JunitCase{"kernels", JunitOutcome::skipped, "lost kernels were not checked"});
  if (goal.limits.size_budget && cell.size) tests.push_back({"size"});
  if (cell.timings.empty()) tests.push_back({"speed", JunitOutcome::skipped, cell.not_timed_reason});
  for (const auto& run : cell.timings) {
    if (!run.not_run_reason.empty())
      tests.push_back({"speed on " + run.gpu.name, JunitOutcome::skipped, run.not_run_reason});
    for (const auto& result : run.cases)
      tests.push_back(case_test(result, run.gpu.name, advice.references.contains(run.gpu.name)));
    for (const auto& relation : run.relations) {
      const JunitOutcome outcome = !relation.holds   ? JunitOutcome::skipped
                                   : *relation.holds ? JunitOutcome::passed
                                                     : JunitOutcome::failure;
      tests.push_back({relation.statement + " on " + run.gpu.name, outcome, relation.evidence});
    }
  }
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < tests.size(); ++i) places.emplace(tests[i].name, i);
  for (const check::Check& check : assessment.checks) {
    if (check.reason == check::Reason::not_built) continue;
    JunitCase test = test_of(check);
    const auto [place, is_new] = places.try_emplace(test.name, tests.size());
    if (is_new || check.reason == check::Reason::packaging_error) {
      tests.push_back(std::move(test));
    } else if (JunitCase& old = tests[place->second];
               old.outcome == JunitOutcome::passed ||
               (old.outcome != JunitOutcome::failure && test.outcome != JunitOutcome::skipped)) {
      test.seconds = old.seconds;
      old = std::move(test);
    }
  }
  return suite;
}

// RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe; numbers never do.
class CsvLine {
 public:
  CsvLine& text(std::string_view value) {
    const size_t start = value.find_first_not_of(' ');
    const bool formula = start != std::string_view::npos && contains("=+-@\t\r\n", value.substr(start, 1));
    fields_.push_back(value.empty() ? ""
                                    : (formula ? "\"'" : "\"") + replace_all(value, "\"", "\"\"") + "\"");
    return *this;
  }
  CsvLine& texts(const std::vector<std::string>& values) {
    for (const auto& value : values) text(value);
    return *this;
  }
  CsvLine& axes(const Axes& values, const std::vector<std::string>& names) {
    for (const auto& name : names) text(values.contains(name) ? values.at(name) : "");
    return *this;
  }
  template <typename Number>
  CsvLine& number(const std::optional<Number>& value) {
    fields_.push_back(value ? fmt::to_string(*value) : "");
    return *this;
  }
  // What was not measured is an empty field, never a zero.
  template <typename Owner, typename Field>
  CsvLine& number(const std::optional<Owner>& owner, Field Owner::* field) {
    if (!owner) return text("");
    return number(std::optional((*owner).*field));
  }
  std::string line() const { return fmt::format("{}\r\n", fmt::join(fields_, ",")); }

 private:
  std::vector<std::string> fields_;
};

}  // namespace

std::string junit_report(const Results& results, const recommend::Goal& goal) {
  const recommend::Recommendation advice = recommend::recommend(results, goal);
  const judge::CellIndex index(results);
  std::vector<JunitSuite> suites;
  for (const auto& each : advice.cells) suites.push_back(suite_of(*index.find(each.id), each, advice, goal));
  return junit_xml(results.name, suites);
}

std::string cells_csv(const Results& results, const recommend::Goal& goal) {
  const recommend::Recommendation advice = recommend::recommend(results, goal);
  std::string csv =
      CsvLine()
          .text("cell")
          .texts(results.axis_names)
          .texts({"status", "baseline", "shipped_bytes", "deflated_bytes", "increase_bytes", "lost_kernels",
                  "gpu", "time_ratio", "time_low", "time_high", "verdict", "reason"})
          .line();
  auto assessment = advice.cells.begin();
  for (const auto& cell : results.cells) {
    if (assessment == advice.cells.end() || assessment->id != cell.id) continue;
    std::vector<std::string> obstacles;
    for (const recommend::Obstacle obstacle : assessment->obstacles) obstacles.push_back(name_of(obstacle));
    if (obstacles.empty()) obstacles.emplace_back(advice.ships(cell.id) ? "ship" : "meets-limits");
    const auto& time = assessment->time;
    CsvLine row;
    row.text(cell.id).axes(cell.axes, results.axis_names).texts({name_of(cell.status), cell.baseline});
    row.number(cell.size, &Size::shipped_bytes).number(cell.size, &Size::deflated_bytes);
    row.number(cell.size, &Size::increase_bytes).number(cell.coverage, &Coverage::lost);
    row.text(time ? time->gpu : "").number(time, &recommend::RelativeTime::ratio);
    row.number(time, &recommend::RelativeTime::low).number(time, &recommend::RelativeTime::high);
    csv += row.texts({fmt::to_string(fmt::join(obstacles, " ")), cell.reason}).line();
    ++assessment;
  }
  return csv;
}

std::string cases_csv(const Results& results, const recommend::Goal& goal) {
  std::string csv = CsvLine()
                        .text("cell")
                        .texts(results.axis_names)
                        .texts({"gpu", "case", "status", "median_us", "ratio", "low", "high",
                                "workspace_bytes", "verdict", "algorithm", "cause", "reason"})
                        .line();
  for (const auto& cell : results.cells) {
    if (!is_chosen(cell.axes, goal.only)) continue;
    for (const auto& run : cell.timings) {
      for (const auto& result : run.cases) {
        const auto& time = result.comparison;
        CsvLine row;
        row.text(cell.id).axes(cell.axes, results.axis_names);
        row.texts({run.gpu.name, result.name, name_of(result.status)}).number(result.median_us);
        row.number(time, &Comparison::ratio).number(time, &Comparison::low).number(time, &Comparison::high);
        row.number(is_timed(result) ? std::optional(result.workspace_bytes) : std::nullopt);
        row.texts({time ? name_of(time->verdict) : "", result.algorithm,
                   result.causes.empty() ? "" : result.causes.front().kind, result.reason});
        csv += row.line();
      }
    }
  }
  return csv;
}

}  // namespace matrix::report
