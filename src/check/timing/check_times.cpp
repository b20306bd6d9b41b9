#include "check/timing/check_times.hpp"

#include "check/changes.hpp"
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
  Check check = within(Gate::slowdown, "");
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

// Adds the cause and the evidence to a check that is over its limit.
void explain(Check& check, const RunDifference& run, const CaseDifference* work) {
  const Timed& reference = run.references.at(work != nullptr ? work->reference : 0);
  check.problem.cause = what_differs(run.own, reference);
  std::vector<std::string> evidence;
  if (work != nullptr) check.causes = causes_of(run, *work);
  if (!check.causes.empty()) {
    evidence.push_back(check.causes.front().evidence);
    check.problem.remedy = remedy_text(check.causes.front());
  }
  if (const auto files = file_changes(reference.subject, run.own.subject); !files.empty())
    evidence.push_back("Shipped files: " + file_changes_text(files) + ".");
  if (!run.own.run->warnings.empty())
    evidence.push_back("While timing: " + run.own.run->warnings.front() + ".");
  check.evidence = fmt::to_string(fmt::join(evidence, " "));
}

Check check_case(const RunDifference& run, const CaseDifference& work, double limit) {
  const std::string name = reference_name(run.own.subject, run.references.at(work.reference).subject);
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
    checks.push_back(within(Gate::wrong_values, summary));
  } else if (checks.empty()) {
    checks.push_back(not_within(Gate::wrong_values, Outcome::not_known, Reason::unchecked,
                                "no case had its outputs checked"));
  }
  return checks;
}

Checks check_run(const Timed& own, std::span<const Subject> references, Gate gate, const Limits& limits) {
  const std::string& gpu = own.run->gpu.name;
  if (!ran_cases(*own.run)) {
    return {not_within(gate, Outcome::not_known,
                       cannot_run(own.subject, *own.run) ? Reason::cannot_run : Reason::not_timed,
                       "not timed: " + own.run->not_run_reason)};
  }
  if (gate == Gate::wrong_values) return check_values(*own.run);
  std::vector<Timed> timed;
  for (const Subject& reference : references) {
    if (const GpuRun* run = reference.run_on(gpu)) timed.push_back({reference, run});
  }
  if (!timed.empty()) return check_times(compare_runs(own, std::move(timed)), limits);
  return {not_within(
      gate, Outcome::not_known, Reason::no_reference,
      references.empty()
          ? nothing_to_compare
          : fmt::format("{} was not timed on {}, and timings from different GPU models are never compared",
                        reference_name(own.subject, references.front()), gpu))};
}

// Accounts for each GPU that timed the subject, each that did not, and each that timed only a reference.
void check_gpus(const Subject& subject, std::span<const Subject> references, Gate gate, const Limits& limits,
                Checks& checks) {
  if (std::ranges::none_of(subject.timings, ran_cases)) {
    checks.push_back(
        not_within(gate, Outcome::not_known, Reason::not_timed, "not timed: " + why_not_timed(subject)));
    return;
  }
  std::set<std::string> told;
  bool compared = false;
  for (const GpuRun& run : subject.timings) {
    told.insert(run.gpu.name);
    for (Check& each : check_run({subject, &run}, references, gate, limits)) {
      compared = compared || !each.reference.empty();
      checks.emplace_back(std::move(each)).gpu = run.gpu.name;
    }
  }
  for (const Subject& reference : references) {
    for (const GpuRun& theirs : reference.timings) {
      if (!compared || !ran_cases(theirs) || !told.insert(theirs.gpu.name).second) continue;
      const std::string why =
          fmt::format("only {} was timed on {}", reference_name(subject, reference), theirs.gpu.name);
      checks.emplace_back(not_within(gate, Outcome::not_known, Reason::not_timed, why)).gpu = theirs.gpu.name;
    }
  }
}

}  // namespace

bool cannot_run(const Subject& subject, const GpuRun& run) {
  const Provenance& versions = subject.origin.provenance;
  return !why_cannot_run(run.gpu, versions.cuda_version, versions.cudnn_version).empty();
}

std::string why_not_timed(const Subject& subject) {
  if (!subject.not_timed_reason.empty()) return subject.not_timed_reason;
  return subject.timings.empty() ? "the results hold no timings" : subject.timings.front().not_run_reason;
}

Checks check_times(const RunDifference& run, const Limits& limits) {
  const Subject& first = run.references.front().subject;
  const std::string name =
      run.references.size() == 1 ? reference_name(run.own.subject, first) : "earlier runs";
  Checks checks;
  size_t passed = 0;
  for (size_t i = 0; limits.case_slowdown && i < run.cases.size(); ++i) {
    Check check = check_case(run, run.cases[i], *limits.case_slowdown);
    if (check.outcome == Outcome::within) {
      ++passed;
    } else {
      checks.emplace_back(std::move(check)).case_name = run.cases[i].name();
    }
  }
  if (passed > 0)
    checks.push_back(within(Gate::slowdown, fmt::format("{} within {} of {}", count_of(passed, "case"),
                                                        format_ratio(1 + *limits.case_slowdown), name)));
  if (!run.overall) {
    checks.push_back(not_within(Gate::slowdown, Outcome::not_known, Reason::not_timed,
                                "no timed case in common with " + name));
  } else if (limits.slowdown) {
    Check& check = checks.emplace_back(check_time(*run.overall, *limits.slowdown, Reason::too_slow));
    check.problem.summary = fmt::format("over {}, against {}: {}", count_of(run.compared, "case"), name,
                                        ratio_text(run.overall->comparison, *limits.slowdown));
    if (check.outcome == Outcome::over) explain(check, run, run.slowest());
  }
  for (Check& check : checks) std::tie(check.gpu, check.reference) = std::tie(run.gpu(), first.origin.id);
  return checks;
}

void check_timings(const Subject& subject, std::span<const Subject> references, const Limits& limits,
                   Checks& checks) {
  if (limits.wrong_values) check_gpus(subject, {}, Gate::wrong_values, limits, checks);
  if (limits.slowdown || limits.case_slowdown)
    check_gpus(subject, references, Gate::slowdown, limits, checks);
}

}  // namespace matrix::check
