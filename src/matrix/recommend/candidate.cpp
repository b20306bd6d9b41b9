#include "matrix/recommend/candidate.hpp"

#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "matrix/recommend/facts.hpp"

namespace matrix::recommend {
namespace {

using check::Check;

// A cell that was not built has nothing to compare.
std::vector<check::Difference> compare_each(
    const Results& results, const std::function<const CellResult*(const CellResult&)>& reference_of) {
  std::vector<check::Difference> differences;
  for (const CellResult& cell : results.cells) {
    const CellResult* const other = reference_of(cell);
    std::vector<check::CellInRun> references;
    if (cell.status == CellStatus::ok && other != nullptr && other != &cell)
      references.push_back({results, *other});
    differences.push_back(check::compare({results, cell}, references));
  }
  return differences;
}

std::vector<Check> fault_checks(const check::Difference& difference, const std::vector<Speed>& speeds) {
  const CellResult& cell = difference.subject.cell;
  if (cell.status != CellStatus::ok || !cell.size)
    return {check::not_within(Gate::required, check::Outcome::over, Obstacle::not_built, cell.reason)};
  constexpr double any_time = std::numeric_limits<double>::infinity();
  auto checks =
      check::check(difference, {.wrong_values = true, .packaging_errors = true, .case_slowdown = any_time});
  std::erase_if(checks, [](const Check& check) {
    const bool said_twice = check.gate == Gate::slowdown && check.reason == Obstacle::wrong_values;
    return !check.reason || !is_fault(*check.reason) || said_twice;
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

}  // namespace

std::string obstacle_phrase(Obstacle obstacle) {
  constexpr std::array phrases{
      "not built", "wrong values",         "cases did not run",   "packaging error",
      "too slow",  "a case is too slow",   "loses kernels",       "lacks a GPU",
      "not timed", "timing too uncertain", "kernels not checked", "over the budget",
      "grew",      "values not checked",   "not compared",        "cannot run on a GPU"};
  static_assert(phrases.size() == enum_names(Obstacle{}).size());
  return phrases.at(static_cast<size_t>(obstacle));
}

bool is_fault(Obstacle obstacle) {
  return obstacle == Obstacle::not_built || obstacle == Obstacle::wrong_values ||
         obstacle == Obstacle::broken_cases || obstacle == Obstacle::packaging_error;
}

std::vector<Arch> architectures_named(const std::vector<std::string>& names) {
  std::set<Arch> archs;
  for (const auto& name : by_architecture(names)) archs.insert({architecture_named(name)->sm});
  return {archs.begin(), archs.end()};
}

const Speed* Candidate::speed_on(const std::string& gpu) const {
  const auto found = std::ranges::find(speeds, gpu, &Speed::gpu);
  return found == speeds.end() ? nullptr : &*found;
}

Candidates::Candidates(const Results& results, const std::vector<std::string>& gpus)
    : index_(results),
      axes_(varying_axes(results)),
      differences_(compare_each(results, [&](const CellResult& cell) { return index_.baseline_of(cell); })) {
  if (const CellResult* current = index_.find(results.current.value_or(""));
      results.current && current != nullptr && current->size)
    against_current_ = compare_each(results, [&](const CellResult& /*cell*/) { return current; });
  std::set<Arch> served_by_any;
  std::map<std::string, int> label_uses;
  for (const check::Difference& each : differences_) {
    std::ranges::copy(each.gpus.served(), std::inserter(served_by_any, served_by_any.end()));
    ++label_uses[axes_phrase(each.subject.cell.axes, axes_)];
  }
  auto speeds = speeds_of(index_);
  for (size_t i = 0; i < results.cells.size(); ++i) {
    const CellResult& cell = results.cells[i];
    if (place_of(cell.id) != i) throw InputError("the results have two cells with the id '{}'", cell.id);
    const std::string label = axes_phrase(cell.axes, axes_);
    std::set<Obstacle> faults;
    for (const Check& check : faults_.emplace_back(fault_checks(differences_[i], speeds[i])))
      faults.insert(*check.reason);
    all_.push_back({.id = cell.id,
                    .label = label.empty() || label_uses[label] > 1 ? cell.id : label,
                    .axes = cell.axes,
                    .faults = {faults.begin(), faults.end()},
                    .drops = !cell.link.drop.empty()});
    if (faults.contains(Obstacle::not_built)) continue;
    all_[i].speeds = std::move(speeds[i]);
    describe(i, architectures_named(gpus), {served_by_any.begin(), served_by_any.end()});
  }
}

void Candidates::describe(size_t place, const std::vector<Arch>& gpus,
                          const std::vector<Arch>& served_by_any) {
  Candidate& candidate = all_[place];
  const check::Difference& difference = differences_[place];
  const CellResult& cell = difference.subject.cell;
  candidate.shipped_bytes = cell.size->shipped_bytes;
  candidate.deflated_bytes = cell.size->deflated_bytes;
  if (cell.coverage) {
    candidate.lost = check::losses_for(*cell.coverage, {}).lost;
    candidate.losses = check::losses_of(*cell.coverage, gpus);
  }
  const auto lacks_code = [&](const std::vector<Arch>& targets) {
    return std::ranges::any_of(check_code(candidate, targets),
                               [](const Check& check) { return check.reason == Obstacle::no_code; });
  };
  candidate.narrowed = lacks_code({});
  for (const Arch gpu : gpus) {
    if (lacks_code({gpu})) candidate.gpus_without_code.push_back(gpu.name());
  }
  std::vector<std::string> served_only_by_others;
  for (const Arch gpu : served_by_any)
    (difference.gpus.serves(gpu) ? candidate.serves : served_only_by_others).push_back(gpu.name());
  candidate.facts = facts_of(difference, against_current_.empty() ? nullptr : &against_current_[place],
                             served_only_by_others, axes_);
}

std::vector<Check> Candidates::check_code(const Candidate& cell, const std::vector<Arch>& gpus) const {
  auto checks = check::check(difference(cell), {.lost_kernels = gpus, .dropped_gpus = gpus});
  if (!against_current_.empty())
    std::ranges::move(check::check(against_current_[place_of(cell.id)], {.dropped_gpus = gpus}),
                      std::back_inserter(checks));
  return checks;
}

check::RunDifference Candidates::compare_times(const Candidate& cell, const std::string& gpu,
                                               const std::string& anchor) {
  const auto on_gpu = [&](const std::string& id) {
    return check::CellInRun{results(), *index_.find(id), check::run_on(*index_.find(id), gpu)};
  };
  const auto& runs = difference(cell).runs;
  const auto known = std::ranges::find_if(runs, [&](const check::RunDifference& run) {
    return run.reference && run.gpu() == gpu && run.reference->cell.id == anchor;
  });
  check::RunDifference run =
      known != runs.end() ? *known : check::compare_runs(on_gpu(cell.id), on_gpu(anchor));
  std::ranges::find(all_[place_of(cell.id)].speeds, gpu, &Speed::gpu)->against[anchor] = pace_of(run);
  return run;
}

}  // namespace matrix::recommend
