#include "ci/gates/gates.hpp"

#include "check/acceptance.hpp"
#include "core/results/wording.hpp"
#include "core/system/interrupt.hpp"
#include "core/text/enum_names.hpp"
#include "matrix/recommend/candidate.hpp"

namespace matrix::ci {
namespace {

using check::Check;
using check::Outcome;
using check::Reason;

std::string no_valid_cell(const Axes& match) {
  std::vector<std::string> parts;
  for (const auto& [axis, value] : match) parts.push_back(axis + " " + value);
  return match.empty() ? "no cell is valid" : fmt::format("no valid cell has {}", fmt::join(parts, ", "));
}

std::string not_built(const CellResult& cell) {
  return name_of(cell.status) + ": " + cell.reason;
}

GateCheck required(GateOutcome verdict, std::string summary, std::string cause = "",
                   std::optional<Reason> reason = {}) {
  return {{.outcome = reason ? Outcome::over : Outcome::within,
           .reason = reason,
           .problem = {.summary = std::move(summary), .cause = std::move(cause)}},
          "",
          verdict};
}

GateCheck check_timed_on(const check::Subject& cell, const std::string& gpu) {
  GateCheck check =
      required(GateOutcome::failed, "was not timed", "no results from " + gpu, Reason::not_timed);
  if (cell.timings.empty()) check.evidence = check::why_not_timed(cell);
  // Not parse_arch(), by which an H200 would pass for the H100 that was asked for.
  const auto arch = parse_arch_number(gpu);
  for (const GpuRun& run : cell.timings) {
    if (!check::names_gpu(gpu, run.gpu.name) && !(arch && arch->name() == run.gpu.sm)) continue;
    if (ran_cases(run)) {
      check = required(GateOutcome::passed, "was timed");
      break;
    }
    check.verdict = check::cannot_run(cell, run) ? GateOutcome::skipped : GateOutcome::failed;
    check.problem.cause = "not timed: " + run.not_run_reason;
  }
  check.gpu = gpu;
  return check;
}

// Nobody asked for the default gates, so what neither side measured only warns. Against a baseline they have
// the limits of the report, so that the build which that recommends passes them.
GateSet default_gates(const Results& results, bool has_earlier, std::vector<std::string>& notices) {
  const auto any_cell = [&](const auto& test) { return std::ranges::any_of(results.cells, test); };
  GateSet set{.if_unevaluated = IfUnevaluated::warn,
              .slowdown = Amount{check::usual_slowdown, true},
              .if_noisy = IfUnevaluated::warn};
  set.wrong_values = !results.suite.empty() || any_cell([](const CellResult& cell) {
    return std::ranges::any_of(cell.timings, [](const GpuRun& run) {
      return std::ranges::any_of(run.cases, [](const CaseResult& each) {
        return each.error_share || each.status == CaseStatus::wrong_values;
      });
    });
  });
  if (has_earlier) {
    set.growth = Amount{0.01, true};
    set.newly_lost_kernels.emplace();
  } else {
    set.case_slowdown = Amount{check::usual_case_slowdown, true};
    if (any_cell([](const CellResult& cell) { return cell.coverage.has_value(); }))
      set.lost_kernels.emplace();
  }
  notices.push_back(fmt::format("The matrix has no gates, so the defaults apply: {}, and no wrong values.",
                                has_earlier
                                    ? "1% of growth, no cell, GPU or kernel newly lost, 5% of slowdown"
                                    : "no lost kernels, 5% of slowdown over the suite and 25% in any case"));
  return set;
}

// A set's two gates for kernels may name different GPUs, so it has limits for each.
std::array<check::Limits, 2> limits_of(const GateSet& set, const Results& results) {
  const auto gpus = [&](const std::optional<std::vector<std::string>>& named) {
    return architectures_named(named && !named->empty() ? *named : results.gpus);
  };
  const auto bytes = [](const std::optional<Amount>& amount) {
    return amount ? std::optional(static_cast<uint64_t>(amount->value)) : std::nullopt;
  };
  const auto share = [](const std::optional<Amount>& amount) {
    return amount ? std::optional(amount->value) : std::nullopt;
  };
  return {check::Limits{.gpus = gpus(set.lost_kernels),
                        .wrong_values = set.wrong_values,
                        .packaging_errors = true,
                        .serves_gpus = set.lost_kernels.has_value(),
                        .lost_kernels = set.lost_kernels.has_value(),
                        .slowdown = share(set.slowdown),
                        .case_slowdown = share(set.case_slowdown ? set.case_slowdown : set.slowdown)},
          check::Limits{.gpus = gpus(set.newly_lost_kernels),
                        .newly_lost_kernels = set.newly_lost_kernels.has_value(),
                        .dropped_gpus = set.newly_lost_kernels.has_value(),
                        .size_budget = bytes(set.size_budget),
                        .deflated_budget = bytes(set.deflated_budget),
                        .growth = set.growth}};
}

// The GPU models whose timings the recommendation passes over: where a target was timed, all that are none.
std::set<std::string> models_off_target(const Results& results) {
  const std::vector<Arch> targets = architectures_named(results.gpus);
  std::map<bool, std::set<std::string>> by_target;
  for (const CellResult& cell : results.cells) {
    for (const GpuRun& run : cell.timings) {
      if (ran_cases(run))
        by_target[std::ranges::count(targets, run.gpu.sm, &Arch::name) > 0].insert(run.gpu.name);
    }
  }
  return by_target.contains(true) ? by_target[false] : std::set<std::string>();
}

std::vector<Gate> gates_in(const GateSet& set) {
  const std::map<Gate, bool> is_set{{Gate::wrong_values, set.wrong_values},
                                    {Gate::required, !set.required_gpus.empty()},
                                    {Gate::lost_kernels, set.lost_kernels.has_value()},
                                    {Gate::newly_lost_kernels, set.newly_lost_kernels.has_value()},
                                    {Gate::slowdown, set.slowdown || set.case_slowdown},
                                    {Gate::size_budget, set.size_budget.has_value()},
                                    {Gate::deflated_budget, set.deflated_budget.has_value()},
                                    {Gate::growth, set.growth.has_value()}};
  std::vector<Gate> gates;
  for (const auto& [gate, is] : is_set) {
    if (is) gates.push_back(gate);
  }
  return gates;
}

struct Runs {
  judge::CellIndex current;
  // In the order of `Past::runs`.
  std::vector<judge::CellIndex> earlier;

  // Whether an earlier run that counts for more than its timings built that cell.
  bool built_before(const CellResult& cell) const {
    return std::ranges::any_of(earlier, [&](const judge::CellIndex& run) {
      const CellResult* const before = run.find_same(cell);
      return before != nullptr && before->status == CellStatus::ok && before->size;
    });
  }
};

// What a cell is compared with: its baseline, or itself in the earlier runs that built it.
struct References {
  std::vector<check::Subject> subjects;
  bool is_baseline = false;
  // With none: whether that leaves a gate `skipped` or `unevaluated`, and why.
  GateOutcome lacking = GateOutcome::unevaluated;
  std::string why;
};

// One set of gates, applied to every cell that it chooses.
class SetCheck {
 public:
  SetCheck(const GateSet& set, const Runs& runs, const GateOptions& options, GateReport& report)
      : set_(set),
        runs_(runs),
        results_(runs.current.results()),
        options_(options),
        report_(report),
        selector_(results_.cells),
        limits_(limits_of(set, results_)),
        is_default_(results_.gates.empty()),
        passed_over_(is_default_ ? models_off_target(results_) : std::set<std::string>()) {}

  void apply() {
    bool any = false;
    for (const CellResult& cell : results_.cells) {
      throw_if_interrupted();
      if (!chooses(cell)) continue;
      any = true;
      if (cell.status == CellStatus::ok) {
        check_cell(cell);
      } else {
        leave_unevaluated(cell, not_built(cell));
      }
    }
    if (!any) leave_unevaluated({}, no_valid_cell(set_.cells.empty() ? Axes() : set_.cells[0]));
    check_required();
    tell_of_acceptances();
  }

 private:
  bool chooses(const CellResult& cell) const {
    return cell.status != CellStatus::skipped &&
           (set_.cells.empty() || selector_.matches_any(cell.axes, set_.cells));
  }

  void leave_unevaluated(const CellResult& cell, const std::string& cause) {
    for (const Gate gate : gates_in(set_))
      add(cell, {check::not_within(gate, Outcome::not_known, Reason::not_built, cause), "",
                 GateOutcome::unevaluated});
  }

  References references_of(const CellResult& cell) const {
    if (set_.against == Against::baseline || (set_.against == Against::automatic && !options_.past)) {
      const CellResult* const baseline = runs_.current.find(cell.baseline);
      if (baseline == &cell) return {.lacking = GateOutcome::skipped, .why = "it is the baseline"};
      if (baseline == nullptr) return {.why = "it has no baseline in this run"};
      if (baseline->status != CellStatus::ok) return {.why = not_built(*baseline)};
      return {.subjects = {check::subject_of(results_, *baseline)}, .is_baseline = true};
    }
    if (!options_.past) return {.why = "no earlier run was given; use --history, or 'matrix compare'"};
    if (is_renamed())
      return {.why = fmt::format("the history has no earlier run of '{}', only of {}", results_.name,
                                 listed(options_.past->other_matrices))};
    if (runs_.earlier.empty())
      return {.lacking = GateOutcome::skipped, .why = "this is the first run in the history"};
    References references{.why = "the earlier run did not build it"};
    if (runs_.earlier.front().find_same(cell) == nullptr)
      references = {.lacking = GateOutcome::skipped, .why = "the cell is new"};
    for (size_t i = 0; i < runs_.earlier.size(); ++i) {
      const CellResult* const before = runs_.earlier[i].find_same(cell);
      const EarlierRun& run = options_.past->runs[i];
      if (before != nullptr && before->status == CellStatus::ok)
        references.subjects.push_back(check::subject_of(run.results, *before, run.name));
    }
    return references;
  }

  bool is_renamed() const {
    return options_.past && runs_.earlier.empty() && !options_.past->other_matrices.empty();
  }

  // Whether a case measured within the limit, but too noisily to show it.
  bool is_noise(const Check& check) const {
    return check.reason == Reason::noisy && !check.case_name.empty() && check.at_most &&
           check.share <= limits_[0].case_slowdown;
  }

  bool fails_if_unevaluated(const Check& check, const References& references) const {
    if (set_.if_noisy && is_noise(check)) return set_.if_noisy == IfUnevaluated::fail;
    return is_default_ ? should_be_known(check, references) : set_.if_unevaluated == IfUnevaluated::fail;
  }

  // For the default gates: whether there was something to compare with, so that not knowing must fail.
  bool should_be_known(const Check& check, const References& references) const {
    if (check.reason == Reason::noisy || check.reason == Reason::broken_cases ||
        check.reason == Reason::no_code)
      return true;
    if (references.subjects.empty()) return check.reason == Reason::no_reference && is_renamed();
    return std::ranges::any_of(references.subjects, [&](const check::Subject& reference) {
      return check.reason == Reason::no_coverage
                 ? reference.coverage != nullptr
                 : check.gate == Gate::slowdown && std::ranges::any_of(reference.timings, ran_cases);
    });
  }

  // `any_compared` tells whether any GPU's timings had a reference.
  GateOutcome verdict_of(const Check& check, const References& references, bool any_compared) const {
    if (check.outcome == Outcome::within) return GateOutcome::passed;
    if (check.reason == Reason::cannot_run ||
        (references.is_baseline && check.gate == Gate::slowdown && passed_over_.contains(check.gpu) &&
         !recommend::is_fault(*check.reason)))
      return GateOutcome::skipped;
    if (check.outcome == Outcome::over) return GateOutcome::failed;
    if (check.reason != Reason::no_reference) return GateOutcome::unevaluated;
    if (references.subjects.empty()) return references.lacking;
    // A new case has no past, nor has a model that joins the fleet, nor a project's kernels in older results.
    return !check.case_name.empty() || check.gate == Gate::newly_lost_kernels ||
                   (any_compared && !references.is_baseline)
               ? GateOutcome::skipped
               : GateOutcome::unevaluated;
  }

  void check_cell(const CellResult& cell) {
    const References references = references_of(cell);
    const check::Subject subject = check::subject_of(results_, cell);
    check::Checks checks;
    for (check::Limits limits : limits_) {
      limits.accept = acceptances_for(cell);
      std::ranges::move(check::check(subject, references.subjects, limits), std::back_inserter(checks));
    }
    const bool any_compared =
        std::ranges::any_of(checks, [](const Check& each) { return !each.reference.empty(); });
    std::set<std::pair<std::string, Outcome>> told;
    for (Check& check : checks) {
      const bool of_time = !check.reference.empty() && check.reason && check.reason != Reason::no_reference;
      if (of_time && !check.case_name.empty() && !(set_.if_noisy == IfUnevaluated::warn && is_noise(check)))
        told.insert({{check.gpu, check.outcome}, {check.gpu, Outcome::not_known}});
      // The suite's own check comes last, and is told only where no case has told it.
      const bool suite_is_within = check.gate == Gate::slowdown && check.share && !check.reason;
      if (suite_is_within ||
          (of_time && check.case_name.empty() && told.contains({check.gpu, check.outcome})))
        continue;
      if (is_default_ && check.reason == Reason::no_coverage && !cell.coverage &&
          !should_be_known(check, references))
        continue;
      if (check.reason == Reason::no_reference && references.subjects.empty())
        check.problem.cause = references.why;
      if (options_.past && !references.is_baseline)
        check.evidence = joined({options_.past->beginning_of(cell.axes, check), check.evidence}, "; ");
      add(cell, {check, "", verdict_of(check, references, any_compared)},
          fails_if_unevaluated(check, references));
    }
    for (const auto& gpu : set_.required_gpus) add(cell, check_timed_on(subject, gpu));
  }

  void require_built(const CellResult& cell) {
    add(cell, cell.status == CellStatus::ok
                  ? required(GateOutcome::passed, "was built")
                  : required(GateOutcome::failed, "is required", not_built(cell), Reason::not_built));
  }

  void check_required() {
    for (const CellResult& cell : results_.cells) {
      // By default, a cell that was built before must be so now.
      if ((is_default_ && runs_.built_before(cell)) ||
          (chooses(cell) && selector_.matches_any(cell.axes, set_.required)))
        require_built(cell);
    }
    for (const Axes& wanted : set_.required) {
      const auto is_it = [&](const CellResult& cell) {
        return chooses(cell) && selector_.matches(cell.axes, wanted);
      };
      if (std::ranges::any_of(results_.cells, is_it)) continue;
      add({.axes = wanted},
          required(GateOutcome::failed, "is required", no_valid_cell(wanted), Reason::not_built));
    }
  }

  bool expired(const Acceptance& accepted) const {
    return !accepted.until.empty() && results_.created.substr(0, accepted.until.size()) > accepted.until;
  }

  std::vector<Acceptance> acceptances_for(const CellResult& cell) const {
    std::vector<Acceptance> rules = set_.accept;
    std::erase_if(rules, [&](const Acceptance& rule) {
      return expired(rule) || !selector_.matches(cell.axes, rule.cell);
    });
    return rules;
  }

  void add(const CellResult& cell, GateCheck check, std::optional<bool> must_be_known = std::nullopt) {
    if (options_.skip.contains(check.gate)) return;
    check.cell = cell.id;
    check::accept(check, acceptances_for(cell));
    if (check.verdict == GateOutcome::skipped) check.accepted.reset();
    if (check.accepted) check.verdict = GateOutcome::accepted;
    if (check.accepted) used_.emplace(check.gate, *check.accepted);
    check.fatal = check.verdict == GateOutcome::failed ||
                  (check.verdict == GateOutcome::unevaluated &&
                   must_be_known.value_or(set_.if_unevaluated == IfUnevaluated::fail));
    report_.checks.push_back(std::move(check));
  }

  void tell_of_acceptances() {
    for (const Acceptance& accepted : set_.accept) {
      if (used_.contains({accepted.gate, accepted.reason}) || options_.skip.contains(accepted.gate)) continue;
      report_.notices.push_back(
          fmt::format("The accepted {} \"{}\" {}.", name_of(accepted.gate), accepted.reason,
                      expired(accepted) ? "expired on " + accepted.until : "matched nothing"));
    }
  }

  const GateSet& set_;
  const Runs& runs_;
  const Results& results_;
  const GateOptions& options_;
  GateReport& report_;
  CellSelector selector_;
  std::array<check::Limits, 2> limits_;
  bool is_default_;
  std::set<std::string> passed_over_;
  std::set<std::pair<Gate, std::string>> used_;
};

void tell_of_removed_cells(const Runs& runs, GateReport& report) {
  const auto is_here = [&](const CellResult& cell) { return runs.current.find_same(cell) != nullptr; };
  std::vector<std::string> removed;
  for (const CellResult& cell : runs.earlier.front().results().cells) {
    if (!is_here(cell)) removed.push_back(cell.id);
  }
  if (!removed.empty())
    report.notices.push_back(fmt::format("Only the earlier run has {}.", listed(removed)));
  if (std::ranges::any_of(runs.earlier,
                          [&](const auto& run) { return std::ranges::any_of(run.results().cells, is_here); }))
    return;
  report.checks.push_back({check::not_within(Gate::required, Outcome::not_known, Reason::no_reference,
                                             "the two runs have no cell in common"),
                           "", GateOutcome::unevaluated, true});
}

// Every set that chooses a cell finds its errors. Each is told once, and any of those sets may accept it.
void merge_packaging_errors(std::vector<GateCheck>& checks) {
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (GateCheck& check : std::exchange(checks, {})) {
    const size_t place =
        check.gate == Gate::packaging_errors
            ? places.try_emplace({check.cell, check.problem.summary}, checks.size()).first->second
            : checks.size();
    if (place == checks.size()) {
      checks.push_back(std::move(check));
    } else if (check.accepted) {
      checks[place] = std::move(check);
    }
  }
}

}  // namespace

GateReport apply_gates(const Results& results, const GateOptions& options) {
  GateReport report{.name = results.name, .created = results.created};
  Runs runs{judge::CellIndex(results)};
  for (size_t i = 0; options.past && i < options.past->runs.size(); ++i)
    runs.earlier.emplace_back(options.past->runs[i].results);
  if (!runs.earlier.empty()) {
    report.earlier = runs.earlier.front().results().created;
    tell_of_removed_cells(runs, report);
  }
  for (const Gate gate : options.skip)
    report.notices.push_back(fmt::format("The gate {} was skipped on request.", name_of(gate)));
  const std::vector<GateSet> sets =
      results.gates.empty() ? std::vector{default_gates(results, options.past.has_value(), report.notices)}
                            : results.gates;
  for (const GateSet& set : sets) SetCheck(set, runs, options, report).apply();
  merge_packaging_errors(report.checks);
  report.passed = std::ranges::none_of(report.checks, &GateCheck::fatal);
  if (options.past && !options.past->notice.empty()) report.notices.push_back(options.past->notice);
  const auto is_relative = [](const GateCheck& each) {
    return each.fatal && (each.gate == Gate::growth || each.gate == Gate::slowdown ||
                          each.gate == Gate::newly_lost_kernels);
  };
  if (options.past && !options.past->accept_command.empty() &&
      std::ranges::any_of(report.checks, is_relative))
    report.notices.push_back("This fails until it is fixed or accepted. To take this run as the new level: " +
                             options.past->accept_command);
  return report;
}

std::set<std::string> failed_cells(const GateReport& report) {
  std::set<std::string> ids;
  for (const GateCheck& check : report.checks) {
    if (check.fatal) ids.insert(check.cell);
  }
  return ids;
}

}  // namespace matrix::ci
