#include "check/check.hpp"

#include "check/acceptance.hpp"
#include "check/changes.hpp"
#include "check/code/check_code.hpp"
#include "check/timing/check_times.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::check {
namespace {

Check check_budget(const Subject& subject, Gate gate, uint64_t budget) {
  const bool deflated = gate == Gate::deflated_budget;
  const std::optional<uint64_t>& bytes = deflated ? subject.deflated_bytes : subject.shipped_bytes;
  if (!bytes) return not_within(gate, Outcome::not_known, Reason::not_built, "the size was not measured");
  const std::string ships = fmt::format("ships {}{}, with {} allowed", format_bytes(*bytes),
                                        deflated ? " compressed" : "", budget_text(budget));
  if (*bytes <= budget) return within(gate, ships, *bytes);
  Check check = not_within(gate, Outcome::over, Reason::over_budget, "over the budget",
                           fmt::format("{}: {} over", ships, format_bytes(*bytes - budget)));
  check.amount = static_cast<double>(*bytes);
  check.problem.bytes = *bytes - budget;
  check.problem.remedy = "`matrix inspect FILE --savings` says what each cut would save.";
  const auto size_of = [&](const File& file) {
    return !file.counted ? 0 : deflated ? file.deflated_bytes : file.bytes;
  };
  const auto largest = std::ranges::max_element(subject.files, {}, size_of);
  if (largest == subject.files.end()) return check;
  check.problem.cause += ", with the most in " + largest->name;
  check.problem.files = {largest->name};
  check.evidence = fmt::format("{} is {}", largest->name, format_bytes(size_of(*largest)));
  return check;
}

Check check_growth(const Subject& subject, std::span<const Subject> references, const Amount& limit) {
  if (references.empty())
    return not_within(Gate::growth, Outcome::not_known, Reason::no_reference, nothing_to_compare);
  const Subject& reference = *std::ranges::min_element(
      references, {}, [](const Subject& each) { return each.shipped_bytes.value_or(UINT64_MAX); });
  const std::string name = reference_name(subject, reference);
  if (!subject.shipped_bytes || !reference.shipped_bytes)
    return not_within(Gate::growth, Outcome::not_known, Reason::not_built,
                      "the size was not measured in " + (subject.shipped_bytes ? name : "this run"));
  const auto growth = static_cast<int64_t>(*subject.shipped_bytes - *reference.shipped_bytes);
  const double share =
      static_cast<double>(growth) / static_cast<double>(std::max<uint64_t>(*reference.shipped_bytes, 1));
  const std::string summary = fmt::format(
      "{} ({}) on the {} of {}, with {} allowed", format_byte_change(growth), format_ratio(1 + share),
      format_bytes(*reference.shipped_bytes), name,
      limit.relative ? format_ratio(1 + limit.value) : format_bytes(static_cast<uint64_t>(limit.value)));
  Check check = within(Gate::growth, summary);
  if ((limit.relative ? share : static_cast<double>(growth)) > limit.value) {
    check =
        not_within(Gate::growth, Outcome::over, Reason::grew, what_differs({subject}, {reference}), summary);
    check.problem.bytes = growth;
    check.evidence = file_changes_text(file_changes(reference, subject));
  }
  check.amount = static_cast<double>(growth);
  check.share = share;
  return check;
}

}  // namespace

Check within(Gate gate, std::string summary, std::optional<double> amount) {
  return {
      .gate = gate, .problem = {.severity = Severity::note, .summary = std::move(summary)}, .amount = amount};
}

Check not_within(Gate gate, Outcome outcome, Reason reason, std::string cause, std::string summary) {
  return {.gate = gate,
          .outcome = outcome,
          .reason = reason,
          .problem = {.kind = name_of(reason),
                      .severity = outcome == Outcome::over ? Severity::error : Severity::warning,
                      .summary = std::move(summary),
                      .cause = std::move(cause)}};
}

Checks check(const Subject& subject, std::span<const Subject> references, const Limits& limits) {
  Checks checks;
  check_timings(subject, references, limits, checks);
  for (const Problem& finding : subject.findings) {
    if (limits.packaging_errors && finding.severity == Severity::error)
      checks.push_back({Gate::packaging_errors, Outcome::over, Reason::packaging_error, "", "", "", finding});
  }
  check_code(subject, references, limits, checks);
  if (limits.size_budget) checks.push_back(check_budget(subject, Gate::size_budget, *limits.size_budget));
  if (limits.deflated_budget)
    checks.push_back(check_budget(subject, Gate::deflated_budget, *limits.deflated_budget));
  if (limits.growth) checks.push_back(check_growth(subject, references, *limits.growth));
  for (Check& each : checks) accept(each, limits.accept);
  return checks;
}

std::vector<Problem> problems_in(const Checks& checks) {
  std::vector<Problem> problems;
  for (const Check& check : checks) {
    if (check.outcome == Outcome::within || check.problem.summary.empty()) continue;
    Problem& problem = problems.emplace_back(check.problem);
    problem.cause = joined({sentence(problem.cause), sentence(check.evidence)}, " ");
  }
  return problems;
}

}  // namespace matrix::check
