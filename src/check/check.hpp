// The one answer to "is this worse?". `inspect`, `diff`, the gates, the recommendation, `search` and a proof
// choose only the references and the limits. What is not known is never within a limit.
#pragma once

#include "check/limits.hpp"
#include "check/subject.hpp"

namespace matrix::check {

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
  // It failed the gates that its run applied.
  failed_gates,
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
  return std::array{
      "not-built",   "wrong-values", "broken-cases", "packaging-error", "failed-gates", "too-slow",
      "slow-case",   "lost-kernels", "no-code",      "not-timed",       "noisy",        "no-coverage",
      "over-budget", "grew",         "unchecked",    "no-reference",    "cannot-run"};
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
  // The reason that was given for accepting it.
  std::optional<std::string> accepted;
};

using Checks = std::vector<Check>;

// Growth is measured from the smallest of the references, each case against the first that timed it, and code
// against them all. The cases that are within a limit on one GPU make one check between them.
Checks check(const Subject& subject, std::span<const Subject> references, const Limits& limits);

inline Checks check(const Subject& subject, const Subject& reference, const Limits& limits) {
  return check(subject, {&reference, 1}, limits);
}

inline Checks check(const Subject& subject, const Limits& limits) {
  return check(subject, std::span<const Subject>(), limits);
}

Check within(Gate gate, std::string summary, std::optional<double> amount = {});
Check not_within(Gate gate, Outcome outcome, Reason reason, std::string cause, std::string summary = "");

// The checks that are not within their limits, as findings.
std::vector<Problem> problems_in(const Checks& checks);

}  // namespace matrix::check
