#include "ci/gates/gates.hpp"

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

// "H100" names an "NVIDIA H100 PCIe", and "A10" does not name an "NVIDIA A100".
bool names_gpu(const std::string& typed, const std::string& gpu_name) {
  const auto words = [](const std::string& name) {
    return "-" + plain_word(replace_all(name, ":", "")) + "-";
  };
  return contains(words(gpu_name), words(typed));
}

// A check of code is for an architecture, which any of its models names.
bool names_gpu_of(const std::string& typed, const GateCheck& check) {
  const auto arch = architecture_named(check.gpu);
  try {
    return arch ? parse_arch(typed).sm == arch->sm : names_gpu(typed, check.gpu);
  } catch (const InputError&) {
    return false;
  }
}

GateCheck check_timed_on(const CellResult& cell, const std::string& gpu) {
  GateCheck check{.outcome = GateOutcome::failed,
                  .gpu = gpu,
                  .message = "was not timed",
                  .cause = "no results from " + gpu,
                  .reason = Reason::not_timed};
  if (cell.timings.empty()) check.evidence = check::why_not_timed(cell);
  // Not parse_arch(), by which an H200 would pass for the H100 that was asked for.
  const auto arch = parse_arch_number(gpu);
  for (const GpuRun& run : cell.timings) {
    if (!names_gpu(gpu, run.gpu.name) && !(arch && arch->name() == run.gpu.sm)) continue;
    if (ran_cases(run)) return {.gpu = gpu, .message = "was timed"};
    check.outcome = check::cannot_run(cell, run) ? GateOutcome::skipped : GateOutcome::failed;
    check.cause = "not timed: " + run.not_run_reason;
  }
  return check;
}

// Nobody asked for these, so what neither side measured only warns.
GateSet default_gates(const Results& results, bool has_earlier, std::vector<std::string>& notices) {
  const auto any_cell = [&](const auto& test) { return std::ranges::any_of(results.cells, test); };
  GateSet set{
      .if_unevaluated = IfUnevaluated::warn, .slowdown = Amount{0.05, true}, .if_noisy = IfUnevaluated::warn};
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
  } else if (any_cell([](const CellResult& cell) { return cell.coverage.has_value(); })) {
    set.lost_kernels.emplace();
  }
  notices.push_back(
      fmt::format("The matrix has no gates, so the defaults apply: {}, 5% of slowdown, and no wrong values.",
                  has_earlier ? "1% of growth, no cell, GPU or kernel newly lost" : "no lost kernels"));
  return set;
}

check::Limits limits_of(const GateSet& set, const Results& results) {
  const auto gpus = [&](const std::optional<std::vector<std::string>>& named) {
    return named ? std::optional(recommend::architectures_named(named->empty() ? results.gpus : *named))
                 : std::nullopt;
  };
  const auto bytes = [](const std::optional<Amount>& amount) {
    return amount ? std::optional(static_cast<uint64_t>(amount->value)) : std::nullopt;
  };
  const std::optional<double> slowdown = set.slowdown ? std::optional(set.slowdown->value) : std::nullopt;
  return {.wrong_values = set.wrong_values,
          .packaging_errors = true,
          .lost_kernels = gpus(set.lost_kernels),
          .newly_lost_kernels = gpus(set.newly_lost_kernels),
          .dropped_gpus = gpus(set.newly_lost_kernels),
          .slowdown = slowdown,
          .case_slowdown = slowdown,
          .size_budget = bytes(set.size_budget),
          .deflated_budget = bytes(set.deflated_budget),
          .growth = set.growth};
}

std::vector<Gate> gates_in(const GateSet& set) {
  const std::map<Gate, bool> is_set{{Gate::wrong_values, set.wrong_values},
                                    {Gate::required, !set.required_gpus.empty()},
                                    {Gate::lost_kernels, set.lost_kernels.has_value()},
                                    {Gate::newly_lost_kernels, set.newly_lost_kernels.has_value()},
                                    {Gate::slowdown, set.slowdown.has_value()},
                                    {Gate::size_budget, set.size_budget.has_value()},
                                    {Gate::deflated_budget, set.deflated_budget.has_value()},
                                    {Gate::growth, set.growth.has_value()}};
  std::vector<Gate> gates;
  for (const auto& [gate, is] : is_set) {
    if (is) gates.push_back(gate);
  }
  return gates;
}

bool covers(const Acceptance& accepted, const GateCheck& check) {
  if (accepted.gate != check.gate || (!accepted.gpu.empty() && !names_gpu_of(accepted.gpu, check)))
    return false;
  if (!accepted.case_pattern.empty() && accepted.case_pattern != check.case_name &&
      !matches_glob(accepted.case_pattern, check.case_name))
    return false;
  if (!accepted.up_to) return true;
  const std::optional<double>& amount = accepted.up_to->relative ? check.share : check.amount;
  return amount && *amount <= accepted.up_to->value;
}

struct Runs {
  check::CellIndex current;
  // Newest first.
  std::vector<check::CellIndex> earlier;
};

// What a cell is compared with: its baseline, or itself in the earlier runs that built it.
struct References {
  std::vector<check::CellInRun> cells;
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
        is_default_(results_.gates.empty()) {}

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
      add(cell,
          {.gate = gate, .outcome = GateOutcome::unevaluated, .cause = cause, .reason = Reason::not_built});
  }

  References references_of(const CellResult& cell) const {
    if (set_.against == Against::baseline || (set_.against == Against::automatic && !options_.earlier)) {
      const CellResult* const baseline = runs_.current.find(cell.baseline);
      if (baseline == &cell) return {.lacking = GateOutcome::skipped, .why = "it is the baseline"};
      if (baseline == nullptr) return {.why = "it has no baseline in this run"};
      if (baseline->status != CellStatus::ok) return {.why = not_built(*baseline)};
      return {.cells = {{results_, *baseline}}, .is_baseline = true};
    }
    if (!options_.earlier) return {.why = "no earlier run was given; use --history, or 'matrix compare'"};
    if (is_renamed())
      return {.why = fmt::format("the history has no earlier run of '{}', only of {}", results_.name,
                                 listed(options_.other_matrices))};
    if (runs_.earlier.empty())
      return {.lacking = GateOutcome::skipped, .why = "this is the first run in the history"};
    References references{.why = "the earlier run did not build it"};
    if (runs_.earlier.front().find_same(cell) == nullptr)
      references = {.lacking = GateOutcome::skipped, .why = "the cell is new"};
    for (const check::CellIndex& run : runs_.earlier) {
      const CellResult* const before = run.find_same(cell);
      if (before != nullptr && before->status == CellStatus::ok)
        references.cells.push_back({run.results(), *before});
    }
    return references;
  }

  bool is_renamed() const { return runs_.earlier.empty() && !options_.other_matrices.empty(); }

  // A case that measured within the limit, and was not shown to be so.
  bool is_noise(const Check& check) const {
    return check.reason == Reason::noisy && !check.case_name.empty() && check.at_most &&
           check.share <= limits_.case_slowdown;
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
    if (references.cells.empty()) return check.reason == Reason::no_reference && is_renamed();
    const CellResult& reference = references.cells.front().cell;
    if (check.reason == Reason::no_coverage) return reference.coverage.has_value();
    return check.gate == Gate::slowdown && std::ranges::any_of(reference.timings, ran_cases);
  }

  static GateOutcome outcome_of(const Check& check, const check::Difference& difference,
                                const References& references) {
    if (check.outcome != Outcome::not_known)
      return check.outcome == Outcome::over ? GateOutcome::failed : GateOutcome::passed;
    if (check.reason == Reason::cannot_run) return GateOutcome::skipped;
    if (check.reason != Reason::no_reference) return GateOutcome::unevaluated;
    if (references.cells.empty()) return references.lacking;
    // A new case, or a model that joins the fleet, has no past. That is no fault while others are compared.
    const bool others_compared =
        std::ranges::any_of(difference.runs, [](const auto& run) { return run.reference.has_value(); });
    return !check.case_name.empty() || (others_compared && !references.is_baseline)
               ? GateOutcome::skipped
               : GateOutcome::unevaluated;
  }

  void check_cell(const CellResult& cell) {
    const References references = references_of(cell);
    const check::Difference difference = check::compare({results_, cell}, references.cells);
    std::set<std::pair<std::string, Outcome>> told;
    for (Check& check : check::check(difference, limits_)) {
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
      if (check.reason == Reason::no_reference && references.cells.empty())
        check.problem.cause = references.why;
      add(cell,
          {.gate = check.gate,
           .outcome = outcome_of(check, difference, references),
           .gpu = check.gpu,
           .case_name = check.case_name,
           .message = check.problem.summary,
           .cause = check.problem.cause,
           .evidence = check.evidence,
           .remedy = check.problem.remedy,
           .amount = check.amount,
           .share = check.share,
           .reason = check.reason,
           .causes = check.causes},
          fails_if_unevaluated(check, references));
    }
    for (const auto& gpu : set_.required_gpus) add(cell, check_timed_on(cell, gpu));
  }

  void require_built(const CellResult& cell) {
    add(cell, cell.status == CellStatus::ok ? GateCheck{.message = "was built"}
                                            : GateCheck{.outcome = GateOutcome::failed,
                                                        .message = "is required",
                                                        .cause = not_built(cell),
                                                        .reason = Reason::not_built});
  }

  void check_required() {
    for (const CellResult& cell : results_.cells) {
      // By default, a cell that was built before must be so now.
      const CellResult* const before =
          is_default_ && !runs_.earlier.empty() ? runs_.earlier.front().find_same(cell) : nullptr;
      if ((before != nullptr && before->status == CellStatus::ok) ||
          (chooses(cell) && selector_.matches_any(cell.axes, set_.required)))
        require_built(cell);
    }
    for (const Axes& wanted : set_.required) {
      const auto is_it = [&](const CellResult& cell) {
        return chooses(cell) && selector_.matches(cell.axes, wanted);
      };
      if (std::ranges::any_of(results_.cells, is_it)) continue;
      add({.axes = wanted}, {.outcome = GateOutcome::failed,
                             .message = "is required",
                             .cause = no_valid_cell(wanted),
                             .reason = Reason::not_built});
    }
  }

  bool expired(const Acceptance& accepted) const {
    return !accepted.until.empty() && results_.created.substr(0, accepted.until.size()) > accepted.until;
  }

  void add(const CellResult& cell, GateCheck check, std::optional<bool> must_be_known = std::nullopt) {
    if (options_.skip.contains(check.gate)) return;
    check.cell = cell.id;
    for (const Acceptance& accepted : set_.accept) {
      const bool needs_it = check.outcome == GateOutcome::failed || check.outcome == GateOutcome::unevaluated;
      if (!needs_it || expired(accepted) || !covers(accepted, check) ||
          !selector_.matches(cell.axes, accepted.cell))
        continue;
      check.outcome = GateOutcome::accepted;
      check.accepted_because = accepted.reason;
      used_.insert(&accepted);
    }
    check.fatal = check.outcome == GateOutcome::failed ||
                  (check.outcome == GateOutcome::unevaluated &&
                   must_be_known.value_or(set_.if_unevaluated == IfUnevaluated::fail));
    report_.checks.push_back(std::move(check));
  }

  void tell_of_acceptances() {
    for (const Acceptance& accepted : set_.accept) {
      if (used_.contains(&accepted) || options_.skip.contains(accepted.gate)) continue;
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
  check::Limits limits_;
  bool is_default_;
  std::set<const Acceptance*> used_;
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
  report.checks.push_back({.outcome = GateOutcome::unevaluated,
                           .cause = "the two runs have no cell in common",
                           .fatal = true,
                           .reason = Reason::no_reference});
}

// Every set that chooses a cell finds its errors. Each is told once, and any of those sets may accept it.
void merge_packaging_errors(std::vector<GateCheck>& checks) {
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (GateCheck& check : std::exchange(checks, {})) {
    const size_t place = check.gate == Gate::packaging_errors
                             ? places.try_emplace({check.cell, check.message}, checks.size()).first->second
                             : checks.size();
    if (place == checks.size()) {
      checks.push_back(std::move(check));
    } else if (check.outcome == GateOutcome::accepted) {
      checks[place] = std::move(check);
    }
  }
}

}  // namespace

GateReport apply_gates(const Results& results, const GateOptions& options) {
  GateReport report{.name = results.name, .created = results.created};
  Runs runs{check::CellIndex(results)};
  for (size_t i = 0; options.earlier && i < options.earlier->size(); ++i)
    runs.earlier.emplace_back(options.earlier->at(i));
  if (!runs.earlier.empty()) {
    report.earlier = runs.earlier.front().results().created;
    tell_of_removed_cells(runs, report);
  }
  for (const Gate gate : options.skip)
    report.notices.push_back(fmt::format("The gate {} was skipped on request.", name_of(gate)));
  const std::vector<GateSet> sets =
      results.gates.empty() ? std::vector{default_gates(results, options.earlier.has_value(), report.notices)}
                            : results.gates;
  for (const GateSet& set : sets) SetCheck(set, runs, options, report).apply();
  merge_packaging_errors(report.checks);
  report.passed = std::ranges::none_of(report.checks, &GateCheck::fatal);
  return report;
}

}  // namespace matrix::ci
