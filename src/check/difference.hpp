// The one comparison of a build with another: of one run or of two, and from their results alone. It applies
// no limit; check.hpp does.
#pragma once

#include "check/changes.hpp"
#include "check/gpu_support.hpp"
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
  // Where it was compared.
  TimeChange time;

  const std::string& name() const { return (own != nullptr ? own : theirs)->name; }
  bool is_slower() const { return time.comparison.verdict == Verdict::slower; }
};

// On one GPU model.
struct RunDifference {
  CellInRun subject;
  // Empty if no reference ran cases on that model, or the cell ran none.
  std::optional<CellInRun> reference;
  // The cell's own cases in their order, then those that only the reference has.
  std::vector<CaseDifference> cases;
  // The weighted geometric mean over the cases that were compared, and how many those are.
  std::optional<TimeChange> overall;
  size_t compared = 0;

  const std::string& gpu() const { return subject.run->gpu.name; }
  // Of the cases that are surely slower, the one that is so by the most; null if none is.
  const CaseDifference* slowest() const;
};

// It points into both runs' results.
struct Difference {
  CellInRun subject;
  std::optional<CellInRun> reference;
  GpuSupport gpus;
  std::vector<FileChange> files;
  // One for each of the cell's timings.
  std::vector<RunDifference> runs;
};

// The first of the references counts for all but timings. Each GPU model's are compared with the first
// reference that ran there, so that a history can look past a night without that GPU.
Difference compare(const CellInRun& cell, const std::vector<CellInRun>& references);

// The same for one GPU model, on which both ran.
RunDifference compare_runs(const CellInRun& cell, const CellInRun& reference);

// "the baseline", "the earlier run" or "cudnn 9.1.0".
std::string reference_name(const CellInRun& cell, const CellInRun& reference);

// What sets the two apart: within a run their axes, and between runs what changed.
std::string what_differs(const CellInRun& cell, const CellInRun& reference);

// Why that case is slower than in the reference, or no longer runs. The most telling cause comes first.
std::vector<Cause> causes_of(const RunDifference& run, const CaseDifference& work);

}  // namespace matrix::check
