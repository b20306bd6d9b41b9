#include "matrix/judge/judge.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "check/timing/causes.hpp"
#include "check/timing/difference.hpp"
#include "check/timing/statistics.hpp"
#include "core/text/units.hpp"
#include "matrix/judge/cell_index.hpp"

namespace matrix::judge {
namespace {

// A run's cases, by name and by model.
class RunIndex {
 public:
  RunIndex(const check::Timed& in, const std::map<std::string, const Case*>& works) : in_(in), works_(works) {
    for (const CaseResult& result : in.run->cases) {
      cases_[result.name] = &result;
      if (!result.model.empty()) models_[result.model].push_back(&result);
    }
  }

  const check::Timed& in() const { return in_; }

  const CaseResult* find(const std::string& name) const {
    return cases_.contains(name) ? cases_.at(name) : nullptr;
  }

  // A case by itself, or the cases of a model.
  check::CaseList members(const std::string& name) const {
    return find(name) != nullptr ? check::CaseList{find(name)} : model(name);
  }
  check::CaseList model(const std::string& name) const {
    return models_.contains(name) ? models_.at(name) : check::CaseList{};
  }

  std::vector<double> times(const std::string& name) const {
    const CaseResult* const single = find(name);
    if (single == nullptr) return check::weighted_sums(model(name));
    return is_timed(*single) ? process_times(*single) : std::vector<double>{};
  }

  check::Measured measured(const CaseResult& result) const {
    return {in_, result, works_.contains(result.name) ? works_.at(result.name) : nullptr};
  }

 private:
  check::Timed in_;
  const std::map<std::string, const Case*>& works_;
  std::map<std::string, const CaseResult*> cases_;
  std::map<std::string, check::CaseList> models_;
};

void judge_cases(GpuRun& run, const RunIndex& own, const RunIndex& baseline) {
  const check::RunDifference difference = check::compare_runs(own.in(), {baseline.in()});
  for (size_t i = 0; i < run.cases.size(); ++i) {
    const check::CaseDifference& work = difference.cases[i];
    if (work.pairing == check::Pairing::compared) run.cases[i].comparison = work.time.comparison;
    if (work.pairing != check::Pairing::broken && !work.is_slower()) continue;
    run.cases[i].causes =
        check::causes_against(own.measured(*work.own), baseline.measured(*work.theirs), "the baseline");
  }
  if (difference.overall) run.overall = difference.overall->comparison;
}

std::vector<ModelResult> judge_models(const GpuRun& run, const RunIndex& own, const RunIndex* baseline) {
  std::vector<ModelResult> models;
  for (const CaseResult& result : run.cases) {
    if (result.model.empty() || std::ranges::count(models, result.model, &ModelResult::name) > 0) continue;
    ModelResult& model = models.emplace_back(ModelResult{result.model});
    const std::vector<double> times = check::weighted_sums(own.model(model.name));
    if (times.empty()) continue;
    model.total_us = median(times);
    const auto theirs =
        baseline != nullptr ? check::weighted_sums(baseline->model(model.name)) : std::vector<double>{};
    if (theirs.empty()) continue;
    model.comparison = check::compare_times(times, theirs, check::noise_floor_of(result.description),
                                            check::margin_of(own.model(model.name)));
  }
  return models;
}

// Two models of as many cases are taken to list the same layers, and the pair that is furthest over the
// limit speaks for them. Otherwise the longest case of each does.
std::pair<const CaseResult*, const CaseResult*> worst_pair(const check::CaseList& slow,
                                                           const check::CaseList& other, double at_most) {
  const auto cost = [](const CaseResult* result) { return result->weight * median(process_times(*result)); };
  if (slow.size() != other.size())
    return {std::ranges::max(slow, {}, cost), std::ranges::max(other, {}, cost)};
  const auto excess = [&](size_t i) { return cost(slow[i]) - at_most * cost(other[i]); };
  size_t worst = 0;
  for (size_t i = 1; i < slow.size(); ++i) {
    if (excess(i) > excess(worst)) worst = i;
  }
  return {slow[worst], other[worst]};
}

RelationResult judge_relation(const Relation& relation, const RunIndex& own) {
  RelationResult judged{.statement = !relation.says.empty()
                                         ? relation.says
                                         : fmt::format("{} takes at most {} times as long as {}",
                                                       relation.time_of, relation.at_most, relation.times)};
  const std::vector<double> times = own.times(relation.time_of);
  std::vector<double> other = own.times(relation.times);
  if (times.empty() || other.empty()) {
    judged.evidence = fmt::format("{} was not timed.", times.empty() ? relation.time_of : relation.times);
    return judged;
  }
  const double floor = check::noise_floor_of(own.members(relation.time_of).front()->description);
  judged.comparison = check::compare_times(times, other, floor);
  judged.evidence =
      fmt::format("{} took {} and {} {}: {:.2f} times as long, with {} allowed.", relation.time_of,
                  format_microseconds(median(times)), relation.times, format_microseconds(median(other)),
                  judged.comparison->ratio, relation.at_most);
  for (double& time : other) time *= relation.at_most;
  const Comparison with_limit = check::compare_times(times, other, floor);
  if (with_limit.verdict == Verdict::inconclusive) {
    if (std::min(times.size(), other.size()) >= check::fewest_processes &&
        with_limit.high <= check::same_within)
      judged.holds = true;
    return judged;
  }
  judged.holds = with_limit.verdict != Verdict::slower;
  if (*judged.holds) return judged;
  const auto [slow, fast] =
      worst_pair(own.members(relation.time_of), own.members(relation.times), relation.at_most);
  if (slow->name != relation.time_of) judged.evidence += fmt::format(" {} adds the most.", slow->name);
  judged.causes = check::causes_within_cell(own.measured(*slow), own.measured(*fast));
  return judged;
}

}  // namespace

void judge_run(const Results& results, const CellResult& cell, const CellResult* baseline, GpuRun& run,
               const Suite* suite) {
  std::map<std::string, const Case*> works;
  for (size_t i = 0; suite != nullptr && i < suite->cases.size(); ++i)
    works[suite->cases[i].name] = &suite->cases[i];
  for (CaseResult& result : run.cases) {
    result.comparison.reset();
    result.causes.clear();
  }
  run.overall.reset();
  const check::Subject subject = check::subject_of(results, cell);
  const check::Subject reference =
      baseline != nullptr && baseline != &cell ? check::subject_of(results, *baseline) : check::Subject();
  const RunIndex own({subject, &run}, works);
  std::optional<RunIndex> theirs;
  if (const GpuRun* other = reference.run_on(run.gpu.name))
    judge_cases(run, own, theirs.emplace(check::Timed{reference, other}, works));
  run.models = judge_models(run, own, theirs ? &*theirs : nullptr);
  if (suite == nullptr) return;
  run.relations.clear();
  for (const Relation& relation : suite->relations) {
    if (!run.cases.empty()) run.relations.push_back(judge_relation(relation, own));
  }
}

void judge(Results& results, const Suite& suite) {
  const CellIndex index(results);
  for (CellResult& cell : results.cells) {
    for (GpuRun& run : cell.timings) judge_run(results, cell, index.find(cell.baseline), run, &suite);
  }
}

}  // namespace matrix::judge
