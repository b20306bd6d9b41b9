// Pairs two subjects' timings on one GPU model, case by case. It applies no limit; check_times.hpp does.
#pragma once

#include "check/subject.hpp"
#include "check/timing/statistics.hpp"

namespace matrix::check {

enum class Pairing {
  // Both sides timed it.
  compared,
  // The reference timed it, and here it ended some other way.
  broken,
  // The reference timed it, and here it is absent, or its name is on other work.
  vanished,
  // One side claims to have run it, and has no time that can be one.
  unreadable,
  // The reference did not time it.
  no_reference,
};

struct CaseDifference {
  Pairing pairing = Pairing::no_reference;
  // Either may be null.
  const CaseResult* own = nullptr;
  const CaseResult* theirs = nullptr;
  // The place in `RunDifference::references` of the one that has `theirs`.
  size_t reference = 0;
  // Set where the pairing is `compared`.
  TimeChange time;

  const std::string& name() const { return (own != nullptr ? own : theirs)->name; }
  bool is_slower() const { return time.comparison.verdict == Verdict::slower; }
};

struct RunDifference {
  Timed own;
  std::vector<Timed> references;
  // The subject's own cases in their order, then those that only a reference has.
  std::vector<CaseDifference> cases;
  // The weighted geometric mean over the cases that were compared, and how many those are.
  std::optional<TimeChange> overall;
  size_t compared = 0;

  const std::string& gpu() const { return own.run->gpu.name; }
  // The case that is surely slower by the most; null if none is.
  const CaseDifference* slowest() const;
};

// All must have run on one GPU model. Each case is compared with the first reference that timed it, so that a
// history can hold each case to another night.
RunDifference compare_runs(const Timed& own, std::vector<Timed> references);

// One for each GPU model on which both ran cases. None if the reference is null.
std::vector<RunDifference> compare_runs(const Subject& subject, const Subject* reference);

// Why that case is slower than in the reference, or no longer runs. The most telling cause comes first.
std::vector<Cause> causes_of(const RunDifference& run, const CaseDifference& work);

}  // namespace matrix::check
