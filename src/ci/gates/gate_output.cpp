#include "ci/gates/gate_output.hpp"

#include <span>

#include "core/document/document.hpp"
#include "core/document/junit.hpp"
#include "core/formats/json.hpp"
#include "core/results/wording.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"

namespace matrix::ci {
namespace {

// These keep the Markdown within the 65,536 characters of a pull-request comment.
constexpr size_t most_groups = 9;
constexpr size_t most_lines = 5;
constexpr size_t longest_line = 700;

// The checks that have one outcome for one reason.
struct Group {
  GateOutcome outcome;
  std::string reason;
  std::vector<const GateCheck*> checks;
};

std::vector<Group> groups_of(const GateReport& report) {
  std::map<std::pair<GateOutcome, std::string_view>, std::vector<const GateCheck*>> by_reason;
  for (const GateCheck& check : report.checks) {
    if (check.verdict == GateOutcome::passed) continue;
    by_reason[{check.verdict, check.accepted ? *check.accepted : check.problem.cause}].push_back(&check);
  }
  std::vector<Group> groups;
  for (auto& [key, checks] : by_reason) {
    std::ranges::stable_sort(checks, {}, [](const GateCheck* check) {
      return std::pair(check->gate, -check->share.value_or(check->amount.value_or(1e300)));
    });
    groups.push_back({key.first, std::string(key.second), std::move(checks)});
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) {
    return std::tuple(group.outcome, !group.checks[0]->fatal, group.checks[0]->gate,
                      -std::ssize(group.checks));
  });
  return groups;
}

std::string short_line(std::string_view text) {
  return shortened(replace_all(text, "\n", " "), longest_line);
}

std::string place_of(const GateCheck& check) {
  return joined({check.cell, check.case_name, check.gpu}, ", ");
}

std::string finding_of(const GateCheck& check) {
  return joined({check.problem.summary, check.evidence}, "; ");
}

// "slowdown and growth in 3 cells".
std::string reach_of(const Group& group) {
  std::vector<std::string> gates;
  std::set<std::string> cells;
  for (const GateCheck* check : group.checks) {
    if (gates.empty() || gates.back() != name_of(check->gate)) gates.push_back(name_of(check->gate));
    if (!check->cell.empty()) cells.insert(check->cell);
  }
  const std::string where = cells.size() == 1 ? *cells.begin() : count_of(cells.size(), "cell");
  return listed(gates, gates.size()) + (cells.empty() ? "" : " in " + where);
}

std::vector<std::string> lines_of(const Group& group) {
  std::vector<std::string> lines;
  for (const GateCheck* check : group.checks) {
    if (check->problem.summary.empty() && (check->case_name.empty() || group.outcome == GateOutcome::skipped))
      continue;
    lines.push_back(joined({name_of(check->gate), place_of(*check), finding_of(*check)}, ": "));
  }
  lines = first_of(std::move(lines), most_lines);
  const auto helpful =
      std::ranges::find_if(group.checks, [](const auto* check) { return !check->problem.remedy.empty(); });
  if (helpful != group.checks.end()) lines.push_back("Remedy: " + (*helpful)->problem.remedy);
  for (auto& line : lines) line = short_line(line);
  return lines;
}

std::string verdict_of(const GateReport& report, const std::vector<Group>& groups) {
  const bool has_gaps = std::ranges::count(groups, GateOutcome::unevaluated, &Group::outcome) > 0;
  if (report.passed) return has_gaps ? "Gates passed, but some could not be evaluated" : "Gates passed";
  if (groups[0].outcome != GateOutcome::failed) return "Gates could not be evaluated: " + groups[0].reason;
  Group failed{GateOutcome::failed};
  for (const Group& group : groups) {
    if (group.outcome == GateOutcome::failed)
      std::ranges::copy(group.checks, std::back_inserter(failed.checks));
  }
  std::ranges::stable_sort(failed.checks, {}, &GateCheck::gate);
  return "Gates failed: " + reach_of(failed);
}

std::string tally_of(const GateReport& report) {
  std::map<GateOutcome, size_t> counts;
  for (const GateCheck& check : report.checks) ++counts[check.verdict];
  std::vector<std::string> parts;
  for (const auto& [outcome, count] : counts) parts.push_back(format_count(count) + " " + name_of(outcome));
  return fmt::format("{}, {}{}: {}.", report.name, report.created,
                     report.earlier.empty() ? "" : " against " + report.earlier,
                     parts.empty() ? "nothing to check" : joined(parts, ", "));
}

JunitOutcome junit_outcome(const GateCheck& check) {
  if (check.verdict == GateOutcome::passed) return JunitOutcome::passed;
  if (check.verdict == GateOutcome::failed) return JunitOutcome::failure;
  return check.fatal ? JunitOutcome::error : JunitOutcome::skipped;
}

}  // namespace

std::string gates_text(const GateReport& report, bool markdown, const std::vector<NextStep>& steps) {
  const std::vector<Group> groups = groups_of(report);
  Document document;
  document.title(short_line(verdict_of(report, groups)), 2);
  // After a failure, the failed checks are the reason, and the tally comes last.
  if (report.passed) document.attach().paragraph(short_line(tally_of(report)));
  for (const Group& group : std::span(groups).first(std::min(groups.size(), most_groups))) {
    constexpr std::array labels{"Failed: ", "Not evaluated: ", "Accepted: ", "Skipped: "};
    document.list(labels.at(static_cast<size_t>(group.outcome)) + short_line(trim(group.reason)),
                  lines_of(group), short_line(reach_of(group)));
  }
  if (groups.size() > most_groups)
    document.paragraph(count_of(groups.size() - most_groups, "more cause") + " in the JUnit and JSON forms.");
  for (const auto& notice : first_of(report.notices, most_groups)) document.paragraph(short_line(notice));
  if (!markdown) document.next(steps);
  if (!report.passed) document.paragraph(short_line(tally_of(report)));
  return document.rendered(markdown);
}

std::string gates_junit(const GateReport& report) {
  std::map<Gate, JunitSuite> by_gate;
  for (const GateCheck& check : report.checks) {
    const std::string name = place_of(check).empty() ? "the run" : place_of(check);
    const std::string accepted = check.accepted ? "accepted: " + *check.accepted : "";
    by_gate[check.gate].cases.push_back({name, junit_outcome(check),
                                         joined({accepted, check.problem.cause, check.problem.summary}, ": "),
                                         joined({check.evidence, check.problem.remedy}, "\n")});
  }
  std::vector<JunitSuite> suites;
  for (auto& [gate, suite] : by_gate) suites.push_back({name_of(gate), std::move(suite.cases)});
  return junit_xml(report.name + " gates", suites);
}

std::string gates_json(const GateReport& report) {
  Json checks = Json::array();
  for (const GateCheck& check : report.checks) {
    const Problem& problem = check.problem;
    Json& entry = checks.emplace_back(Json{{"gate", name_of(check.gate)},
                                           {"outcome", name_of(check.verdict)},
                                           {"cell", check.cell},
                                           {"gpu", check.gpu},
                                           {"case_name", check.case_name},
                                           {"message", problem.summary},
                                           {"cause", problem.cause},
                                           {"evidence", check.evidence},
                                           {"remedy", problem.remedy},
                                           {"accepted_because", check.accepted.value_or("")},
                                           {"fatal", check.fatal},
                                           {"causes", as_json(check.causes)}});
    if (check.amount) entry["amount"] = *check.amount;
    if (check.share) entry["share"] = *check.share;
    if (check.reason) entry["reason"] = name_of(*check.reason);
  }
  return json_text({{"format", 1},
                    {"passed", report.passed},
                    {"name", report.name},
                    {"created", report.created},
                    {"earlier", report.earlier},
                    {"notices", report.notices},
                    {"checks", std::move(checks)}},
                   -1);
}

void write_gate_outputs(const GateReport& report, const fs::path& folder) {
  write_file(folder / "gates.md", gates_text(report, true));
  write_file(folder / "gates.xml", gates_junit(report));
  write_file(folder / "gates.json", gates_json(report));
}

void remove_gate_outputs(const fs::path& folder) {
  for (const char* name : {"gates.md", "gates.xml", "gates.json"}) fs::remove(folder / name);
}

}  // namespace matrix::ci
