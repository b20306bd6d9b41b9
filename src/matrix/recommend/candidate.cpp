#include "matrix/recommend/candidate.hpp"

#include "check/code/gpu_support.hpp"
#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "matrix/recommend/facts.hpp"

namespace matrix::recommend {
namespace {

using check::Check;

size_t reach_of(const check::Subject& subject) {
  static const auto known = known_gpus();
  const check::GpuSupport support(subject);
  return std::ranges::count_if(known,
                               [&](const auto& each) { return support.may_run_on(parse_arch(each.first)); });
}

// These findings only repeat the matrix's limits, which the reader's replace.
bool repeats_a_limit(const Check& check) {
  return check.problem.kind == "over-budget" || check.problem.kind == "no-code-for-gpu";
}

}  // namespace

std::string obstacle_phrase(Obstacle obstacle) {
  constexpr std::array phrases{"not built",
                               "wrong values",
                               "cases did not run",
                               "packaging error",
                               "failed the gates",
                               "too slow",
                               "a case is too slow",
                               "loses kernels",
                               "no code for some GPU",
                               "not timed",
                               "timing too uncertain",
                               "kernels not checked",
                               "over the budget",
                               "grew",
                               "values not checked",
                               "not compared",
                               "cannot run on a GPU"};
  static_assert(phrases.size() == enum_names(Obstacle{}).size());
  return phrases.at(static_cast<size_t>(obstacle));
}

bool is_fault(Obstacle obstacle) {
  return obstacle == Obstacle::not_built || obstacle == Obstacle::wrong_values ||
         obstacle == Obstacle::broken_cases || obstacle == Obstacle::packaging_error ||
         obstacle == Obstacle::failed_gates;
}

const Speed* Candidate::speed_on(const std::string& gpu) const {
  const auto found = std::ranges::find(speeds, gpu, &Speed::gpu);
  return found == speeds.end() ? nullptr : &*found;
}

Candidates::Candidates(const Results& results, const std::vector<Arch>& gpus,
                       const std::set<std::string>& failed_gates)
    : index_(results), axes_(varying_axes(results)) {
  std::set<Arch> served_by_any;
  std::map<std::string, int> label_uses;
  for (const CellResult& cell : results.cells) {
    if (place_of(cell.id) != subjects_.size())
      throw InputError("the results have two cells with the id '{}'", cell.id);
    std::ranges::copy(check::GpuSupport(subjects_.emplace_back(check::subject_of(results, cell))).served(),
                      std::inserter(served_by_any, served_by_any.end()));
    ++label_uses[axes_phrase(cell.axes, axes_)];
  }
  if (results.current && index_.find(*results.current) != nullptr && subject(*results.current).shipped_bytes)
    current_ = &subject(*results.current);
  auto speeds = speeds_of(index_);
  for (size_t i = 0; i < results.cells.size(); ++i) {
    const CellResult& cell = results.cells[i];
    against_baseline_.push_back(check::compare_runs(subjects_[i], baseline_of(i)));
    check::Checks& checks = faults_.emplace_back(fault_checks(i, speeds[i]));
    if (failed_gates.contains(cell.id) && checks.empty())
      checks.push_back(check::not_within(Gate::required, check::Outcome::over, Obstacle::failed_gates,
                                         "it failed the gates of this run; gates.md says why"));
    std::set<Obstacle> faults;
    for (const Check& check : checks) faults.insert(*check.reason);
    const std::string label = axes_phrase(cell.axes, axes_);
    all_.push_back({.id = cell.id,
                    .label = label.empty() || label_uses[label] > 1 ? cell.id : label,
                    .axes = cell.axes,
                    .faults = {faults.begin(), faults.end()},
                    .drops = !cell.link.drop.empty()});
    if (faults.contains(Obstacle::not_built)) continue;
    all_[i].speeds = std::move(speeds[i]);
    describe(i, gpus, served_by_any);
  }
}

const check::Subject* Candidates::baseline_of(size_t place) const {
  const CellResult& cell = results().cells[place];
  const CellResult* const baseline = index_.baseline_of(cell);
  return cell.status == CellStatus::ok && baseline != nullptr && baseline != &cell ? &subject(baseline->id)
                                                                                   : nullptr;
}

check::Checks Candidates::fault_checks(size_t place, const std::vector<Speed>& speeds) const {
  const CellResult& cell = results().cells[place];
  if (cell.status != CellStatus::ok || !cell.size)
    return {check::not_within(Gate::required, check::Outcome::over, Obstacle::not_built, cell.reason)};
  auto checks = check::check(subjects_[place], {.wrong_values = true, .packaging_errors = true});
  for (const check::RunDifference& run : against_baseline_[place]) {
    for (Check& check : check::check_times(run, {.case_slowdown = std::numeric_limits<double>::infinity()})) {
      if (check.reason == Obstacle::broken_cases) checks.push_back(std::move(check));
    }
  }
  std::erase_if(checks, [](const Check& each) {
    return !each.reason || !is_fault(*each.reason) || repeats_a_limit(each);
  });
  std::set<std::pair<std::string, std::string>> said;
  for (const Check& check : checks) said.emplace(check.gpu, check.case_name);
  for (const Speed& speed : speeds) {
    for (const std::string& name : speed.missing_cases) {
      if (said.contains({speed.gpu, name})) continue;
      Check& check = checks.emplace_back(
          check::not_within(Gate::slowdown, check::Outcome::not_known, Obstacle::broken_cases,
                            "another build timed this case, and this one did not"));
      std::tie(check.gpu, check.case_name) = std::tie(speed.gpu, name);
    }
  }
  return checks;
}

void Candidates::describe(size_t place, const std::vector<Arch>& gpus, const std::set<Arch>& served_by_any) {
  Candidate& candidate = all_[place];
  const check::Subject& own = subjects_[place];
  candidate.shipped_bytes = *own.shipped_bytes;
  candidate.deflated_bytes = *own.deflated_bytes;
  candidate.reach = reach_of(own);
  if (own.coverage != nullptr) {
    candidate.lost = check::losses_for(*own.coverage, {}).lost;
    candidate.losses = check::losses_of(*own.coverage, gpus);
  }
  const auto lacks_code = [&](const std::vector<Arch>& targets) {
    return std::ranges::count(check_code(candidate, targets), Obstacle::no_code, &Check::reason) > 0;
  };
  candidate.narrowed = lacks_code({});
  for (const Arch gpu : gpus) {
    if (lacks_code({gpu})) candidate.gpus_without_code.push_back(gpu.name());
  }
  const check::GpuSupport support(own);
  std::vector<std::string> served_only_by_others;
  for (const Arch gpu : served_by_any)
    (support.covers(gpu) ? candidate.serves : served_only_by_others).push_back(gpu.name());
  candidate.facts =
      facts_of({results().cells[place], own, baseline_of(place), against_baseline_[place], current_},
               served_only_by_others, axes_);
}

check::Checks Candidates::check_code(const Candidate& cell, const std::vector<Arch>& gpus) const {
  const check::Subject& own = subject(cell.id);
  auto checks = check::check(own, {.gpus = gpus, .serves_gpus = true, .lost_kernels = true});
  const check::Subject* const baseline = baseline_of(place_of(cell.id));
  for (const check::Subject* reference : {baseline, current_ != baseline ? current_ : nullptr}) {
    if (reference == nullptr || reference == &own) continue;
    for (Check& check : check::check(own, *reference, {.gpus = gpus, .dropped_gpus = true})) {
      // With no targets, PTX will do, and a baseline that runs on fewer GPUs sets no standard. Today's build
      // does.
      const bool excused = gpus.empty() && !check.gpu.empty() &&
                           (check::GpuSupport(own).covers(architecture_named(check.gpu).value()) ||
                            (reference != current_ && reach_of(*reference) < cell.reach));
      if (!excused) checks.push_back(std::move(check));
    }
  }
  return checks;
}

check::RunDifference Candidates::compare_times(const Candidate& cell, const std::string& gpu,
                                               const std::string& anchor) {
  const auto on_gpu = [&](const std::string& id) {
    return check::Timed{subject(id), subject(id).run_on(gpu)};
  };
  const auto& runs = against_baseline_[place_of(cell.id)];
  const auto known = std::ranges::find(runs, gpu, &check::RunDifference::gpu);
  check::RunDifference run = known != runs.end() && subject(cell.id).origin.baseline == anchor
                                 ? *known
                                 : check::compare_runs(on_gpu(cell.id), {on_gpu(anchor)});
  std::ranges::find(all_[place_of(cell.id)].speeds, gpu, &Speed::gpu)->against[anchor] = pace_of(run);
  return run;
}

}  // namespace matrix::recommend
