#include "package/proof/proof.hpp"

#include "check/timing/causes.hpp"
#include "check/timing/check_times.hpp"
#include "check/timing/kernel_index.hpp"
#include "check/timing/kernel_roles.hpp"
#include "core/text/units.hpp"
#include "package/proof/printed.hpp"

namespace matrix::package {
namespace {

using check::Outcome;

check::Subject subject_of_side(const ProofSide& side, const GpuRun& run, const KernelLists& lists,
                               std::string name) {
  check::Subject subject{.name = std::move(name), .timings = {&run, 1}, .kernel_lists = &lists};
  for (const ShippedPath& each : side.files) subject.files.push_back({each.name, fs::file_size(each.file)});
  return subject;
}

check::Check check_exit_status(const ProofSide& original, const ProofSide& pruned) {
  if (const std::string& failure = original.bench.runs.back().failure; !failure.empty())
    return proof_check(Gate::required, "exit-status", Outcome::not_known,
                       "with the original, one run " + failure);
  const std::string& failure = pruned.bench.runs.back().failure;
  if (!failure.empty())
    return proof_check(Gate::required, "exit-status", Outcome::over, "with the pruned copy, it " + failure);
  return proof_check(Gate::required, "exit-status", Outcome::within,
                     fmt::format("0 in {} with each", count_of(pruned.bench.runs.size(), "run")));
}

std::string why_untraced(const ProofSide& side) {
  for (const workload::ProgramRun& run : side.bench.runs) {
    if (!run.trace.problem.empty()) return run.trace.problem;
  }
  return "";
}

std::vector<std::string> launched_only_by(const ProofSide& side, const ProofSide& other) {
  std::set<std::string_view> theirs;
  for (const workload::ProgramRun& run : other.bench.runs) {
    for (const KernelTime& kernel : run.trace.kernels) theirs.insert(kernel.name);
  }
  std::vector<std::string> names;
  for (const KernelTime& kernel : side.bench.run.cases.front().kernels) {
    if (!theirs.contains(kernel.name)) names.push_back(kernel.name);
  }
  return names;
}

check::Check check_launched(const Proof& proof, size_t kernels) {
  std::vector<std::string> parts;
  const auto add = [&](const std::vector<std::string>& names, std::string_view what) {
    if (names.empty()) return;
    parts.push_back(fmt::format("{} {}, such as {}", count_of(names.size(), "kernel"), what,
                                check::short_name({names.front()})));
  };
  add(proof.missing_kernels, "no longer ran");
  add(proof.new_kernels, "ran only with the pruned copy");
  if (parts.empty())
    return proof_check(Gate::lost_kernels, "kernels", Outcome::within,
                       "the same " + count_of(kernels, "kernel"));
  return proof_check(Gate::lost_kernels, "kernels", Outcome::over, fmt::to_string(fmt::join(parts, "; ")));
}

void add_measure(Proof& proof, ProofMeasure measure, const ProofSide& original, const ProofSide& pruned,
                 const auto& value_of) {
  const auto values = [&](const ProofSide& side) {
    std::vector<double> all;
    for (const workload::ProgramRun& run : side.bench.runs)
      all.push_back(static_cast<double>(run.trace.*value_of));
    return all;
  };
  const std::vector<double> before = values(original);
  const std::vector<double> after = values(pruned);
  if (std::ranges::min(before) <= 0 || std::ranges::min(after) <= 0) return;
  std::tie(measure.original, measure.pruned) =
      std::pair(check::typical_time(before), check::typical_time(after));
  measure.comparison = check::compare_times(after, before, 0);
  proof.measures.push_back(std::move(measure));
}

void check_gpu_time(Proof& proof, const check::RunDifference& run, double max_slowdown) {
  check::Check found = check::check_times(run, {.slowdown = max_slowdown}).at(0);
  const check::CaseDifference& work = run.cases.at(0);
  if (work.pairing != check::Pairing::compared) {
    proof.checks.push_back(
        proof_check(Gate::slowdown, "gpu-time", Outcome::not_known, "the kernels have no times"));
    return;
  }
  const Comparison& time = work.time.comparison;
  found.problem.kind = "gpu-time";
  found.problem.summary = fmt::format(
      "{}, with {} allowed{}", format_interval(time.ratio, time.low, time.high),
      format_ratio(1 + max_slowdown), found.outcome == Outcome::not_known ? "; " + found.problem.cause : "");
  proof.checks.push_back(std::move(found));
  proof.measures.push_back({"gpu-time", false, check::typical_time(process_times(*work.theirs)),
                            check::typical_time(process_times(*work.own)), time});
}

}  // namespace

check::Check proof_check(Gate gate, std::string what, Outcome outcome, std::string summary) {
  const Severity severity = outcome == Outcome::within ? Severity::note
                            : outcome == Outcome::over ? Severity::error
                                                       : Severity::warning;
  return {.gate = gate,
          .outcome = outcome,
          .problem = {.kind = std::move(what), .severity = severity, .summary = std::move(summary)}};
}

Proof judge_proof(const ProofSide& original, const ProofSide& pruned, check::Check files,
                  double max_slowdown) {
  KernelLists lists;
  std::array runs{original.bench.run, pruned.bench.run};
  const std::array subjects{subject_of_side(original, runs[0], lists, "the original"),
                            subject_of_side(pruned, runs[1], lists, "the pruned copy")};
  const check::Timed before{subjects[0], runs.data()};
  const check::Timed after{subjects[1], &runs[1]};
  Proof proof{.gpu = before.run->gpu.name, .checks = {std::move(files), check_exit_status(original, pruned)}};
  const bool ran = proof.checks.back().outcome == Outcome::within;
  if (ran) check_printed(original.bench.runs, pruned.bench.runs, proof);

  const std::string untraced =
      why_untraced(original).empty() && ran ? why_untraced(pruned) : why_untraced(original);
  if (!untraced.empty()) {
    proof.checks.push_back(proof_check(Gate::lost_kernels, "kernels", Outcome::not_known, untraced));
    proof.checks.push_back(proof_check(Gate::slowdown, "gpu-time", Outcome::not_known, untraced));
  } else if (ran) {
    proof.missing_kernels = launched_only_by(original, pruned);
    proof.new_kernels = launched_only_by(pruned, original);
    proof.checks.push_back(check_launched(proof, before.run->cases[0].kernels.size()));
    check_gpu_time(proof, check::compare_runs(after, {before}), max_slowdown);
  }
  if (ran) {
    add_measure(proof, {"start-up"}, original, pruned, &workload::Trace::first_kernel_us);
    add_measure(proof, {"host-memory", true}, original, pruned, &workload::Trace::host_memory_bytes);
    add_measure(proof, {"gpu-memory", true}, original, pruned, &workload::Trace::gpu_memory_bytes);
  }
  proof.outcome = std::ranges::min(proof.checks, {}, &check::Check::outcome).outcome;
  if (proof.outcome == Outcome::over && untraced.empty()) {
    check::KernelIndexer indexer(lists);
    indexer.add({runs.data(), 1}, original.files);
    indexer.add({&runs[1], 1}, pruned.files);
    proof.causes =
        check::causes_against({after, after.run->cases[0]}, {before, before.run->cases[0]}, "the original");
  }
  return proof;
}

}  // namespace matrix::package
