// The one answer to "is this build worse?". The recommendation, the gates, JUnit and the search choose only
// the reference and the limits. What is not known is never within a limit.
#pragma once

#include "check/difference.hpp"

namespace matrix::check {

// What is absent is not checked. An empty list of GPUs stands for all.
struct Limits {
  bool wrong_values = false;
  bool packaging_errors = false;
  // No kernel is lost that these GPUs would load, and each of them is served.
  std::optional<std::vector<Arch>> lost_kernels;
  // None is lost that the reference kept.
  std::optional<std::vector<Arch>> newly_lost_kernels;
  // Each that the reference serves is still served.
  std::optional<std::vector<Arch>> dropped_gpus;
  // As shares: over the suite, and for any one case. With the second, no case may stop running either.
  std::optional<double> slowdown;
  std::optional<double> case_slowdown;
  std::optional<uint64_t> size_budget;
  std::optional<uint64_t> deflated_budget;
  std::optional<Amount> growth;
};

enum class Outcome { over, not_known, within };
constexpr auto enum_names(Outcome /*unused*/) {
  return std::array{"over", "not-known", "within"};
}

// Why a check is not within its limit, gravest first.
enum class Reason {
  not_built,
  wrong_values,
  broken_cases,
  packaging_error,
  too_slow,
  slow_case,
  lost_kernels,
  no_code,
  not_timed,
  noisy,
  no_coverage,
  over_budget,
  grew,
  // Outputs were not compared with the CPU's.
  unchecked,
  // The reference has nothing to compare with, as with a new case or GPU model.
  no_reference,
  // The GPU or its driver is too old for the cell's CUDA.
  cannot_run,
};
constexpr auto enum_names(Reason /*unused*/) {
  return std::array{"not-built", "wrong-values", "broken-cases", "packaging-error",
                    "too-slow",  "slow-case",    "lost-kernels", "no-code",
                    "not-timed", "noisy",        "no-coverage",  "over-budget",
                    "grew",      "unchecked",    "no-reference", "cannot-run"};
}

// Field names are JSON keys.
struct Check {
  Gate gate = Gate::required;
  Outcome outcome = Outcome::within;
  std::optional<Reason> reason;
  // A model's name for a timing, and an architecture for code.
  std::string gpu;
  std::string case_name;
  // The id of the cell that a timing was compared with.
  std::string reference;
  // Its summary is what was measured. Checks with one cause share that text, so that it is told once.
  Problem problem;
  std::string evidence;
  // Why a case is slower or broken.
  std::vector<Cause> causes;
  // In bytes or kernels, and as a share of what it was compared with.
  std::optional<double> amount;
  std::optional<double> share;
  // Of a time: the share that it is shown not to exceed.
  std::optional<double> at_most;
};

// The cases that are within a limit on one GPU make one check between them.
std::vector<Check> check(const Difference& difference, const Limits& limits);

// Its part for the timings on one GPU model, which has a reference.
std::vector<Check> check_times(const RunDifference& run, const Limits& limits);

// Its other parts, which add to the list.
void check_build(const Difference& difference, const Limits& limits, std::vector<Check>& checks);
Check not_within(Gate gate, Outcome outcome, Reason reason, std::string cause, std::string summary = "");

// Whether that GPU could never have run the cell.
bool cannot_run(const CellResult& cell, const GpuRun& run);
std::string why_not_timed(const CellResult& cell);

}  // namespace matrix::check
