#include "matrix/recommend/cell_problems.hpp"

#include <fmt/ranges.h>

#include "check/changes.hpp"
#include "check/timing/causes.hpp"
#include "core/results/wording.hpp"
#include "core/text/long_names.hpp"

namespace matrix::recommend {
namespace {

// The first screen has no room for a kernel's whole name; the case's own page has it.
std::string with_short_names(const std::string& text) {
  constexpr size_t longest = 48;
  std::vector<std::string> words = split(text, ' ');
  std::vector<std::string> names;
  for (const auto& word : words) names.push_back(word.substr(0, word.find_last_not_of(".,:;") + 1));
  const std::vector<std::string> cut = cut_where_alike(names, longest);
  for (size_t i = 0; i < words.size(); ++i) words[i].replace(0, names[i].size(), cut[i]);
  return fmt::to_string(fmt::join(words, " "));
}

Problem with_cause(std::string summary, const std::vector<Cause>& causes, const std::string& otherwise) {
  Problem problem{.severity = Severity::error, .summary = std::move(summary), .cause = sentence(otherwise)};
  if (causes.empty()) return problem;
  problem.kind = causes.front().kind;
  problem.cause = with_short_names(sentence(causes.front().evidence));
  problem.remedy = check::remedy_text(causes.front());
  return problem;
}

void add_faults(std::vector<CellCheck>& problems, const check::Subject& cell, const check::Checks& checks) {
  std::map<std::pair<Obstacle, std::string>, std::vector<std::string>> cases;
  for (const check::Check& check : checks) {
    if (!check.case_name.empty()) cases[{*check.reason, check.gpu}].push_back(check.case_name);
    if (check.reason != Obstacle::packaging_error) continue;
    const Problem told{.summary = sentence(check.problem.summary), .remedy = sentence(check.problem.remedy)};
    problems.push_back({cell.origin.id, told.summary, {.reason = check.reason, .problem = told}});
  }
  for (const auto& [place, names] : cases) {
    const auto& [reason, gpu] = place;
    const std::vector<CaseResult>& own = cell.run_on(gpu)->cases;
    const auto found = std::ranges::find(own, names.front(), &CaseResult::name);
    const CaseResult first = found != own.end() ? *found : CaseResult();
    const bool wrong = reason == Obstacle::wrong_values;
    const bool whole_program = wrong && cell.run_on(gpu)->program;
    const std::string summary = whole_program ? fmt::format("On {}, the program computed wrong values {}",
                                                            gpu, sentence(first.reason))
                                              : fmt::format("On {}, {} {}.", gpu, listed(names, 3),
                                                            wrong ? "computed wrong values" : "did not run");
    problems.push_back({cell.origin.id,
                        listed(names),
                        {.reason = reason,
                         .gpu = gpu,
                         .case_name = first.name,
                         .problem = with_cause(summary, first.causes, whole_program ? "" : first.reason),
                         .amount = static_cast<double>(names.size())}});
  }
}

using Siblings = std::map<std::string, std::vector<const Candidate*>>;

// By baseline, the few smallest cells that keep every kernel without giving up something else.
Siblings keepers_by_baseline(const Candidates& cells) {
  const bool timed =
      std::ranges::any_of(cells.all(), [](const Candidate& each) { return !each.speeds.empty(); });
  Siblings keepers;
  for (const Candidate& each : cells.all()) {
    if (timed && each.speeds.empty()) continue;
    if (each.lost == 0 && each.faults.empty() && !each.drops && !each.narrowed)
      keepers[cells.subject(each.id).origin.baseline].push_back(&each);
  }
  for (auto& [baseline, siblings] : keepers) {
    std::ranges::stable_sort(siblings, {}, &Candidate::shipped_bytes);
    siblings.resize(std::min<size_t>(siblings.size(), 3));
  }
  return keepers;
}

CellCheck loss_of(const Candidate& lossy, const Coverage& coverage,
                  const std::vector<const Candidate*>& keepers, const std::vector<std::string>& axes) {
  std::set<std::string> libraries;
  for (const auto& group : coverage.lost_kernels)
    libraries.insert(group.archive.empty() ? group.library : group.archive);
  const std::string from = listed({libraries.begin(), libraries.end()}, 3);
  const std::string summary =
      fmt::format("Loses {}{}.", lost_phrase(coverage), from.empty() ? "" : ", from " + from);
  CellCheck loss{lossy.id,
                 summary,
                 {.reason = Obstacle::lost_kernels,
                  .problem = {.summary = summary},
                  .amount = static_cast<double>(coverage.lost)}};
  for (const Candidate* keeper : keepers) {
    const std::string apart = axes_phrase(axes_apart(keeper->axes, lossy.axes), axes);
    loss.keepers[apart.empty() ? keeper->label : apart] =
        static_cast<int64_t>(keeper->shipped_bytes - lossy.shipped_bytes);
  }
  return loss;
}

}  // namespace

std::vector<CellCheck> problems_of(const Candidates& cells) {
  const auto axes = varying_axes(cells.results());
  auto keepers = keepers_by_baseline(cells);
  std::vector<CellCheck> problems;
  for (const Candidate& candidate : cells.all()) {
    const check::Subject& cell = cells.subject(candidate.id);
    add_faults(problems, cell, cells.faults(candidate));
    if (candidate.lost.value_or(0) > 0)
      problems.push_back(loss_of(candidate, *cell.coverage, keepers[cell.origin.baseline], axes));
  }
  return problems;
}

void add_slowdown(std::vector<CellCheck>& problems, const check::RunDifference& run) {
  const check::CaseDifference* const slowest = run.slowest();
  if (!run.overall || (slowest == nullptr && run.overall->comparison.verdict != Verdict::slower)) return;
  const check::Subject& theirs = run.references.front().subject;
  const auto& [cell, reference] = std::tie(run.own.subject.origin, theirs.origin);
  const double overall = run.overall->comparison.ratio;
  const double worst = slowest != nullptr ? slowest->time.comparison.ratio : overall;
  const std::string name = check::reference_name(run.own.subject, theirs);
  const std::string summary =
      run.own.run->program
          ? fmt::format("Compared with {} on {}, the program {} in {}.", name, run.gpu(), time_phrase(worst),
                        slowest != nullptr ? slowest->name() : gpu_time_case)
          : fmt::format(
                "Compared with {} on {}, the suite {}{}.", name, run.gpu(), time_phrase(overall),
                slowest != nullptr ? fmt::format(", and {} {}", slowest->name(), time_phrase(worst)) : "");
  // The cells of a slower version share its problem, however they are linked.
  Axes choice = axes_apart(cell.axes, reference.axes);
  if (cell.baseline != reference.id && choice.size() > 1) choice.erase("link");
  const auto causes = slowest != nullptr ? check::causes_of(run, *slowest) : std::vector<Cause>();
  problems.push_back({cell.id,
                      fmt::format("{} {} {}", run.gpu(), choice, cell.baseline == reference.id),
                      {.reason = Obstacle::too_slow,
                       .gpu = run.gpu(),
                       .case_name = slowest != nullptr ? slowest->name() : "",
                       .reference = reference.id,
                       .problem = with_cause(summary, causes, ""),
                       .amount = worst}});
}

void sort_problems(std::vector<CellCheck>& problems) {
  std::ranges::stable_sort(problems, {}, [](const CellCheck& each) {
    return std::pair(each.check.reason, -each.check.amount.value_or(0));
  });
}

}  // namespace matrix::recommend
