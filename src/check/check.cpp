#include "check/check.hpp"

#include "check/timing/causes.hpp"
#include "core/gpu/requirements.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::check {
namespace {

// A time is over a limit if it is surely slower and its ratio is beyond the limit. It is within only if that
// is shown. page/recommend.js has this rule too.
Check check_time(const TimeChange& time, double limit, Reason if_over) {
  const Comparison& found = time.comparison;
  // A ratio that is the limit exactly may come out a last digit above it.
  const double most = (1 + limit) * (1 + 1e-12);
  Check check{.gate = Gate::slowdown, .problem = {.severity = Severity::note}};
  if (found.verdict == Verdict::slower && found.ratio > most) {
    check = not_within(Gate::slowdown, Outcome::over, if_over, "");
  } else if (!time.at_most || *time.at_most > most) {
    check =
        not_within(Gate::slowdown, Outcome::not_known, Reason::noisy,
                   time.at_most ? "not shown to be within the limit; more --processes could tell"
                                : fmt::format("a verdict needs {} processes on each side", fewest_processes));
  }
  check.share = found.ratio - 1;
  if (time.at_most) check.at_most = *time.at_most - 1;
  return check;
}

std::string ratio_text(const Comparison& found, double limit) {
  return fmt::format("{}, with {} allowed", format_interval(found.ratio, found.low, found.high),
                     format_ratio(1 + limit));
}

// Adds why, to a check that is over its limit.
void explain(Check& check, const RunDifference& run, const CaseDifference* work) {
  check.problem.cause = what_differs(run.subject, *run.reference);
  std::vector<std::string> evidence;
  if (work != nullptr) check.causes = causes_of(run, *work);
  if (!check.causes.empty()) {
    evidence.push_back(check.causes.front().evidence);
    check.problem.remedy = remedy_text(check.causes.front());
  }
  if (const auto files = file_changes(run.reference->cell, run.subject.cell); !files.empty())
    evidence.push_back("Shipped files: " + file_changes_text(files) + ".");
  if (!run.subject.run->warnings.empty())
    evidence.push_back("While timing: " + run.subject.run->warnings.front() + ".");
  check.evidence = fmt::to_string(fmt::join(evidence, " "));
}

Check check_case(const RunDifference& run, const CaseDifference& work, const std::string& name,
                 double limit) {
  const auto not_known = [&](Reason reason, std::string cause) {
    return not_within(Gate::slowdown, Outcome::not_known, reason, std::move(cause));
  };
  Check check;
  switch (work.pairing) {
    case Pairing::no_reference:
      return not_known(Reason::no_reference, name + " did not time this case");
    case Pairing::vanished:
      return not_known(Reason::broken_cases, "only " + name + " has this case");
    case Pairing::unreadable:
      return not_known(Reason::broken_cases,
                       "a process gave no time above zero in " + (is_timed(*work.own) ? name : "this run"));
    case Pairing::broken:
      check = not_within(
          Gate::slowdown, Outcome::over,
          work.own->status == CaseStatus::wrong_values ? Reason::wrong_values : Reason::broken_cases, "",
          fmt::format("ran in {}, and is now {}: {}", name, name_of(work.own->status), work.own->reason));
      break;
    case Pairing::compared:
      check = check_time(work.time, limit, Reason::slow_case);
      if (check.outcome == Outcome::within) return check;
      check.problem.summary =
          fmt::format("{} against {} in {}: {}", format_microseconds(median(process_times(*work.own))),
                      format_microseconds(median(process_times(*work.theirs))), name,
                      ratio_text(work.time.comparison, limit));
  }
  if (check.outcome == Outcome::over) explain(check, run, &work);
  return check;
}

std::vector<Check> check_values(const GpuRun& run) {
  std::vector<Check> checks;
  size_t right = 0;
  size_t unchecked = 0;
  for (const CaseResult& result : run.cases) {
    if (result.status == CaseStatus::wrong_values) {
      checks.push_back(not_within(Gate::wrong_values, Outcome::over, Reason::wrong_values,
                                  "outputs differ from the CPU's reference", result.reason));
      if (!result.algorithm.empty()) checks.back().evidence = "it used " + result.algorithm;
    } else if (result.status == CaseStatus::failed) {
      checks.push_back(not_within(Gate::wrong_values, Outcome::not_known, Reason::unchecked,
                                  "the case failed: " + result.reason));
    } else {
      ++(result.error_share ? right : unchecked);
      continue;
    }
    checks.back().case_name = result.name;
  }
  if (right > 0) {
    const std::string summary = count_of(right, "case") + " right" +
                                (unchecked > 0 ? fmt::format("; {} not checked", unchecked) : "");
    checks.push_back(
        {.gate = Gate::wrong_values, .problem = {.severity = Severity::note, .summary = summary}});
  } else if (checks.empty()) {
    checks.push_back(not_within(Gate::wrong_values, Outcome::not_known, Reason::unchecked,
                                "no case had its outputs checked"));
  }
  return checks;
}

std::vector<Check> check_run(const Difference& difference, const RunDifference& run, Gate gate,
                             const Limits& limits) {
  const GpuRun& own = *run.subject.run;
  if (!ran_cases(own)) {
    return {not_within(gate, Outcome::not_known,
                       cannot_run(run.subject.cell, own) ? Reason::cannot_run : Reason::not_timed,
                       "not timed: " + own.not_run_reason)};
  }
  if (gate == Gate::wrong_values) return check_values(own);
  if (run.reference) return check_times(run, limits);
  return {not_within(
      gate, Outcome::not_known, Reason::no_reference,
      difference.reference
          ? fmt::format("{} was not timed on {}, and timings from different GPU models are never compared",
                        reference_name(difference.subject, *difference.reference), run.gpu())
          : "there is nothing to compare it with")};
}

// Accounts for each GPU that timed the cell, each that did not, and each that timed only the reference.
void check_gpus(const Difference& difference, Gate gate, const Limits& limits, std::vector<Check>& checks) {
  const CellResult& cell = difference.subject.cell;
  if (std::ranges::none_of(cell.timings, ran_cases)) {
    checks.push_back(
        not_within(gate, Outcome::not_known, Reason::not_timed, "not timed: " + why_not_timed(cell)));
    return;
  }
  for (const RunDifference& run : difference.runs) {
    for (Check& each : check_run(difference, run, gate, limits))
      checks.emplace_back(std::move(each)).gpu = run.gpu();
  }
  if (gate != Gate::slowdown ||
      std::ranges::none_of(difference.runs, [](const auto& run) { return run.reference.has_value(); }))
    return;
  for (const GpuRun& theirs : difference.reference->cell.timings) {
    if (!ran_cases(theirs) || std::ranges::count(difference.runs, theirs.gpu.name, &RunDifference::gpu) > 0)
      continue;
    checks.push_back(
        not_within(gate, Outcome::not_known, Reason::not_timed,
                   fmt::format("only {} was timed on {}",
                               reference_name(difference.subject, *difference.reference), theirs.gpu.name)));
    checks.back().gpu = theirs.gpu.name;
  }
}

}  // namespace

Check not_within(Gate gate, Outcome outcome, Reason reason, std::string cause, std::string summary) {
  return {.gate = gate,
          .outcome = outcome,
          .reason = reason,
          .problem = {.kind = name_of(reason),
                      .severity = outcome == Outcome::over ? Severity::error : Severity::warning,
                      .summary = std::move(summary),
                      .cause = std::move(cause)}};
}

bool cannot_run(const CellResult& cell, const GpuRun& run) {
  return !why_cannot_run(run.gpu, cell.provenance.cuda_version, cell.provenance.cudnn_version).empty();
}

std::string why_not_timed(const CellResult& cell) {
  if (!cell.not_timed_reason.empty()) return cell.not_timed_reason;
  return cell.timings.empty() ? "the results hold no timings" : cell.timings.front().not_run_reason;
}

std::vector<Check> check_times(const RunDifference& run, const Limits& limits) {
  const std::string name = reference_name(run.subject, run.reference.value());
  std::vector<Check> checks;
  size_t within = 0;
  for (size_t i = 0; limits.case_slowdown && i < run.cases.size(); ++i) {
    Check check = check_case(run, run.cases[i], name, *limits.case_slowdown);
    if (check.outcome == Outcome::within) {
      ++within;
    } else {
      checks.emplace_back(std::move(check)).case_name = run.cases[i].name();
    }
  }
  if (within > 0) {
    const std::string summary = fmt::format("{} within {} of {}", count_of(within, "case"),
                                            format_ratio(1 + *limits.case_slowdown), name);
    checks.push_back({.gate = Gate::slowdown, .problem = {.severity = Severity::note, .summary = summary}});
  }
  if (!run.overall) {
    checks.push_back(not_within(Gate::slowdown, Outcome::not_known, Reason::not_timed,
                                "no timed case in common with " + name));
  } else if (limits.slowdown) {
    Check& check = checks.emplace_back(check_time(*run.overall, *limits.slowdown, Reason::too_slow));
    check.problem.summary = fmt::format("over {}, against {}: {}", count_of(run.compared, "case"), name,
                                        ratio_text(run.overall->comparison, *limits.slowdown));
    if (check.outcome == Outcome::over) explain(check, run, run.slowest());
  }
  for (Check& check : checks)
    std::tie(check.gpu, check.reference) = std::tie(run.gpu(), run.reference->cell.id);
  return checks;
}

std::vector<Check> check(const Difference& difference, const Limits& limits) {
  std::vector<Check> checks;
  if (limits.wrong_values) check_gpus(difference, Gate::wrong_values, limits, checks);
  if (limits.slowdown || limits.case_slowdown) check_gpus(difference, Gate::slowdown, limits, checks);
  check_build(difference, limits, checks);
  return checks;
}

}  // namespace matrix::check
