#include "check/timing/difference.hpp"

#include <deque>

#include "check/changes.hpp"
#include "check/timing/causes.hpp"

namespace matrix::check {
namespace {

CaseDifference pair_cases(const CaseResult* own, const CaseResult* theirs, size_t reference) {
  CaseDifference work{Pairing::no_reference, own, theirs, reference};
  if (theirs == nullptr || theirs->status != CaseStatus::ok) return work;
  if (own == nullptr || own->status != CaseStatus::ok) {
    work.pairing = own == nullptr ? Pairing::vanished : Pairing::broken;
  } else if (!is_timed(*own) || !is_timed(*theirs)) {
    work.pairing = Pairing::unreadable;
  } else {
    work.pairing = Pairing::compared;
    work.time = time_change(*own, *theirs);
  }
  return work;
}

}  // namespace

const CaseDifference* RunDifference::slowest() const {
  const CaseDifference* found = nullptr;
  for (const CaseDifference& work : cases) {
    if (work.is_slower() && (found == nullptr || work.time.comparison.ratio > found->time.comparison.ratio))
      found = &work;
  }
  return found;
}

RunDifference compare_runs(const Timed& timed, std::vector<Timed> references) {
  RunDifference difference{timed, std::move(references)};
  // A case is its work, not only its name.
  using Key = std::pair<std::string_view, std::string_view>;
  std::map<Key, std::pair<const CaseResult*, size_t>> unmatched;
  for (size_t place = 0; place < difference.references.size(); ++place) {
    for (const CaseResult& result : difference.references[place].run->cases) {
      auto& known = unmatched[{result.name, result.description}];
      if (known.first == nullptr || !is_timed(*known.first)) known = {&result, place};
    }
  }
  CaseList own;
  CaseList theirs;
  for (const CaseResult& result : timed.run->cases) {
    const auto same = unmatched.extract({result.name, result.description});
    const CaseDifference& work =
        difference.cases.emplace_back(same ? pair_cases(&result, same.mapped().first, same.mapped().second)
                                           : pair_cases(&result, nullptr, 0));
    if (work.pairing != Pairing::compared) continue;
    own.push_back(work.own);
    theirs.push_back(work.theirs);
  }
  for (const auto& [key, known] : unmatched) {
    if (known.first->status == CaseStatus::ok)
      difference.cases.push_back(pair_cases(nullptr, known.first, known.second));
  }
  difference.compared = own.size();
  if (own.empty()) return difference;

  // A suite may weigh its cases anew, and both means must then follow it.
  std::deque<CaseResult> reweighted;
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i]->weight == theirs[i]->weight) continue;
    theirs[i] = &reweighted.emplace_back(
        CaseResult{.weight = own[i]->weight, .status = CaseStatus::ok, .samples_us = theirs[i]->samples_us});
  }
  TimeChange overall = time_change(geometric_means(own), geometric_means(theirs),
                                   noise_floor_of(own[0]->description), margin_of(own));
  // The suite's bound is its whole interval, which is what readers see. Only the many cases need a laxer one.
  if (overall.at_most) overall.at_most = overall.comparison.high;
  difference.overall = overall;
  return difference;
}

std::vector<RunDifference> compare_runs(const Subject& subject, const Subject* reference) {
  std::vector<RunDifference> differences;
  for (const GpuRun& run : subject.timings) {
    const GpuRun* const theirs = reference != nullptr ? reference->run_on(run.gpu.name) : nullptr;
    if (theirs != nullptr && ran_cases(run))
      differences.push_back(compare_runs({subject, &run}, {{*reference, theirs}}));
  }
  return differences;
}

std::vector<Cause> causes_of(const RunDifference& run, const CaseDifference& work) {
  if (work.own == nullptr || work.theirs == nullptr) return {};
  const Timed& reference = run.references.at(work.reference);
  // The stored causes are against the baseline, and were found with the suite at hand.
  if (reference.subject.name.empty() && run.own.subject.origin.baseline == reference.subject.origin.id &&
      !work.own->causes.empty())
    return work.own->causes;
  return causes_against({run.own, *work.own}, {reference, *work.theirs},
                        reference_name(run.own.subject, reference.subject));
}

}  // namespace matrix::check
