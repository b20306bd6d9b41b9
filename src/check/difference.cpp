#include "check/difference.hpp"

#include <deque>

#include "check/timing/causes.hpp"
#include "core/results/wording.hpp"

namespace matrix::check {
namespace {

CaseDifference pair_cases(const CaseResult* own, const CaseResult* theirs) {
  CaseDifference work{Pairing::no_reference, own, theirs};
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

bool in_one_run(const CellInRun& cell, const CellInRun& reference) {
  return &cell.results == &reference.results;
}

std::string axes_that_differ(const CellInRun& cell, const CellInRun& other) {
  const std::string phrase =
      axes_phrase(axes_apart(cell.cell.axes, other.cell.axes), cell.results.axis_names);
  return phrase.empty() ? cell.cell.id : phrase;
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

RunDifference compare_runs(const CellInRun& cell, const CellInRun& reference) {
  RunDifference difference{cell, reference};
  // A case is its work, not only its name.
  using Key = std::pair<std::string_view, std::string_view>;
  std::map<Key, const CaseResult*> unmatched;
  for (const CaseResult& result : reference.run->cases)
    unmatched[{result.name, result.description}] = &result;
  CaseList own;
  CaseList theirs;
  for (const CaseResult& result : cell.run->cases) {
    const auto same = unmatched.extract({result.name, result.description});
    const CaseDifference& work =
        difference.cases.emplace_back(pair_cases(&result, same ? same.mapped() : nullptr));
    if (work.pairing != Pairing::compared) continue;
    own.push_back(work.own);
    theirs.push_back(work.theirs);
  }
  for (const auto& [key, result] : unmatched) difference.cases.push_back(pair_cases(nullptr, result));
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
  // This is one claim and not hundreds, so it can afford the whole interval, which is what readers see.
  if (overall.at_most) overall.at_most = overall.comparison.high;
  difference.overall = overall;
  return difference;
}

Difference compare(const CellInRun& cell, const std::vector<CellInRun>& references) {
  Difference difference{.subject = cell, .gpus = GpuSupport(cell.cell)};
  if (!references.empty()) {
    difference.reference.emplace(references.front());
    difference.files = file_changes(references.front().cell, cell.cell);
  }
  for (const GpuRun& run : cell.cell.timings) {
    const CellInRun subject{cell.results, cell.cell, &run};
    const auto other = std::ranges::find_if(
        references, [&](const CellInRun& each) { return run_on(each.cell, run.gpu.name) != nullptr; });
    difference.runs.push_back(
        other == references.end() || !ran_cases(run)
            ? RunDifference{subject}
            : compare_runs(subject, {other->results, other->cell, run_on(other->cell, run.gpu.name)}));
  }
  return difference;
}

std::string reference_name(const CellInRun& cell, const CellInRun& reference) {
  if (!in_one_run(cell, reference)) return "the earlier run";
  return cell.cell.baseline == reference.cell.id ? "the baseline" : axes_that_differ(reference, cell);
}

std::string what_differs(const CellInRun& cell, const CellInRun& reference) {
  if (in_one_run(cell, reference))
    return fmt::format("{} in place of {}", axes_that_differ(cell, reference),
                       axes_that_differ(reference, cell));
  const std::string changes = changes_text(reference, cell);
  return changes.empty() ? unknown_change : changes;
}

std::vector<Cause> causes_of(const RunDifference& run, const CaseDifference& work) {
  if (work.own == nullptr || work.theirs == nullptr) return {};
  const CellInRun& reference = run.reference.value();
  // The run itself had the suite to go by, and with older results the binaries.
  if (in_one_run(run.subject, reference) && run.subject.cell.baseline == reference.cell.id &&
      !work.own->causes.empty())
    return work.own->causes;
  return causes_against({run.subject, *work.own}, {reference, *work.theirs},
                        reference_name(run.subject, reference));
}

}  // namespace matrix::check
