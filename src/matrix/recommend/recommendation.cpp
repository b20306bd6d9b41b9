// page/recommend.js is this file's twin, so that the page can follow the reader's limits. Change both; the
// browser tests compare them.
#include "matrix/recommend/recommendation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::recommend {
namespace {

// Builds whose times differ by less count as equally fast, however narrow their intervals are.
constexpr double negligible = 0.01;

using check::Check;

bool has(const auto& range, const auto& value) {
  return std::ranges::find(range, value) != range.end();
}

bool is_target(const Speed& speed, const Goal& goal) {
  return std::ranges::count(goal.limits.gpus, speed.sm, &Arch::name) > 0;
}

// Applies the limits to one cell at a time.
class Assessor {
 public:
  Assessor(Candidates& cells, const Goal& goal, const std::map<std::string, std::string>& references)
      : cells_(cells),
        goal_(goal),
        references_(references),

        any_coverage_(
            std::ranges::any_of(cells.all(), [](const Candidate& cell) { return cell.lost.has_value(); })) {}

  Assessment assess(const Candidate& cell) {
    const bool shipped = goal_.measure == SizeMeasure::shipped;
    Assessment result{.id = cell.id,
                      .label = cell.label,
                      .bytes = shipped ? cell.shipped_bytes : cell.deflated_bytes,
                      .checks = cells_.faults(cell)};
    if (!has(cell.faults, Obstacle::not_built)) {
      const check::Subject& subject = cells_.subject(cell.id);
      const check::Limits& limits = goal_.limits;
      if (cell.lost) result.lost = check::losses_for(*subject.coverage, limits.gpus).lost;
      add(result, cells_.check_code(cell, limits.gpus));
      add(result, check::check(subject, shipped ? check::Limits{.size_budget = limits.size_budget}
                                                : check::Limits{.deflated_budget = limits.size_budget}));
      if (references_.empty() && cell.drops)
        add_not_timed(result, "", "it leaves out libraries, which only a run shows to be harmless");
      for (const auto& [gpu, reference] : references_) add_times(result, cell, gpu, reference);
    }
    std::set<Obstacle> obstacles;
    for (const Check& check : result.checks) obstacles.insert(*check.reason);
    // Omit noisy if the cell is already too slow.
    if (obstacles.contains(Obstacle::too_slow) || obstacles.contains(Obstacle::slow_case))
      obstacles.erase(Obstacle::noisy);
    result.obstacles.assign(obstacles.begin(), obstacles.end());
    return result;
  }

  std::vector<CellCheck> slowdowns;

 private:
  // Skips faults, which are listed already, and what no cell has a reference or a measurement for.
  void add(Assessment& result, std::vector<Check> checks) const {
    for (Check& check : checks) {
      if (!check.reason || is_fault(*check.reason) || check.reason == Obstacle::no_reference) continue;
      if (any_coverage_ || check.reason != Obstacle::no_coverage) result.checks.push_back(std::move(check));
    }
  }

  static void add_not_timed(Assessment& result, const std::string& gpu, const std::string& why) {
    result.checks
        .emplace_back(check::not_within(Gate::slowdown, check::Outcome::not_known, Obstacle::not_timed, why))
        .gpu = gpu;
  }

  void add_times(Assessment& result, const Candidate& cell, const std::string& gpu,
                 const std::string& reference) {
    const Speed* const speed = cell.speed_on(gpu);
    if (speed == nullptr)
      return add_not_timed(result, gpu, "other builds were timed on " + gpu + ", and it was not");
    std::vector<std::string> anchors{speed->anchor};
    if (reference != speed->anchor) anchors.push_back(reference);
    std::optional<RelativeTime> time;
    if (cell.id == reference) time = {gpu};
    bool blamed = false;
    for (const std::string& anchor : anchors) {
      if (anchor == cell.id) continue;
      const check::RunDifference run = cells_.compare_times(cell, gpu, anchor);
      const auto checks = check::check_times(run, goal_.limits);
      const auto is_slow = [](const Check& check) {
        return check.reason == Obstacle::too_slow || check.reason == Obstacle::slow_case;
      };
      if (std::ranges::any_of(checks, is_slow) && !std::exchange(blamed, true)) add_slowdown(slowdowns, run);
      add(result, checks);
      if (anchor == reference && run.overall)
        time = {gpu, run.overall->comparison.ratio, run.overall->comparison.low,
                run.overall->comparison.high};
    }
    if (time && (!result.time || time->ratio > result.time->ratio)) result.time = time;
  }

  Candidates& cells_;
  const Goal& goal_;
  const std::map<std::string, std::string>& references_;

  bool any_coverage_;
};

// Smallest first, and in the matrix's order within one size.
template <typename Test>
std::vector<const Assessment*> by_size(const std::vector<Assessment>& cells, const Test& test) {
  std::vector<const Assessment*> passed;
  for (const auto& cell : cells) {
    if (test(cell)) passed.push_back(&cell);
  }
  std::ranges::stable_sort(passed, {}, &Assessment::bytes);
  return passed;
}

bool is_sound(const Assessment& cell) {
  return std::ranges::none_of(cell.obstacles, is_fault);
}

bool is_fit(const Assessment& cell) {
  return cell.obstacles.empty();
}

std::vector<std::string> lacking(std::vector<std::string> gpus, const std::vector<std::string>& served) {
  std::erase_if(gpus, [&](const std::string& gpu) { return has(served, gpu); });
  return gpus;
}

// Old versions are small because they have no code for new GPUs. So with no targets, a build does not win if
// another serves all of its GPUs and more, or a newer one; unless that other runs on fewer GPUs in all.
// Returns the builds that would otherwise have met the limits.
std::vector<const Assessment*> rule_out_narrow(std::vector<Assessment>& assessed, const Candidates& cells) {
  std::set<std::pair<std::vector<std::string>, size_t>> alternatives;
  for (const Assessment& each : assessed) {
    if (is_sound(each)) alternatives.emplace(cells.named(each.id).serves, cells.named(each.id).reach);
  }
  std::vector<const Assessment*> otherwise_fit;
  for (Assessment& each : assessed) {
    const std::vector<std::string>& own = cells.named(each.id).serves;
    std::set<std::string> unserved;
    for (const auto& [other, reach] : alternatives) {
      const std::vector<std::string> more = lacking(other, own);
      if (reach >= cells.named(each.id).reach && !more.empty() &&
          (lacking(own, other).empty() || architecture_named(other.back()) > architecture_named(own.back())))
        unserved.insert(more.begin(), more.end());
    }
    if (unserved.empty() || has(each.obstacles, Obstacle::not_built) ||
        has(each.obstacles, Obstacle::no_code))
      continue;
    const std::vector<std::string> gpus = by_architecture({unserved.begin(), unserved.end()});
    if (is_fit(each)) otherwise_fit.push_back(&each);
    each.obstacles.insert(std::ranges::lower_bound(each.obstacles, Obstacle::no_code), Obstacle::no_code);
    each.checks.push_back(check::not_within(
        Gate::lost_kernels, check::Outcome::not_known, Obstacle::no_code, "no target GPUs are named",
        "unlike other builds, it does not run on " + listed(gpu_labels(gpus))));
    each.checks.back().gpu = gpus.back();
  }
  std::ranges::stable_sort(otherwise_fit, {}, &Assessment::bytes);
  return otherwise_fit;
}

std::vector<BestLink> best_links_of(const std::vector<Assessment>& assessed, const Candidates& cells) {
  auto axes = varying_axes(cells.results());
  if (std::erase(axes, "link") == 0) return {};
  std::vector<BestLink> best;
  std::map<std::string, size_t> places;
  for (const Assessment& each : assessed) {
    const Axes& own = cells.named(each.id).axes;
    if (!is_fit(each) || !own.contains("link")) continue;
    const BestLink link{axes_phrase(own, axes), own.at("link"), each.id, each.bytes};
    const auto [place, is_new] = places.try_emplace(link.versions, best.size());
    if (is_new) best.push_back(link);
    if (link.bytes < best[place->second].bytes) best[place->second] = link;
  }
  return best.size() > 1 ? best : std::vector<BestLink>();
}

const Assessment* fastest_of(const std::vector<const Assessment*>& cells) {
  const RelativeTime& best =
      *std::ranges::min(cells, {}, [](const Assessment* each) { return each->time->ratio; })->time;
  return *std::ranges::find_if(cells, [&](const Assessment* each) {
    return each->time->low <= best.high || each->time->ratio <= best.ratio * (1 + negligible);
  });
}

std::vector<std::string> frontier_of(const std::vector<Assessment>& cells, bool timed) {
  const auto placed = by_size(cells, [&](const Assessment& cell) {
    return is_sound(cell) &&
           (timed ? cell.time && !has(cell.obstacles, Obstacle::not_timed) : cell.lost.has_value());
  });
  std::vector<std::pair<double, double>> points;
  for (const Assessment* cell : placed) {
    points.emplace_back(static_cast<double>(cell->bytes),
                        timed ? cell->time->ratio : static_cast<double>(*cell->lost));
  }
  std::vector<std::string> ids;
  for (const size_t index : pareto_frontier(points, timed ? negligible : 0)) ids.push_back(placed[index]->id);
  return ids;
}

std::string obstacles_phrase(const Assessment& cell) {
  std::vector<std::string> phrases;
  for (const Obstacle obstacle : cell.obstacles) phrases.push_back(obstacle_phrase(obstacle));
  return listed(phrases);
}

std::vector<std::string> near_misses(const std::vector<Assessment>& cells, const Goal& goal) {
  std::vector<std::string> sentences;
  const auto too_big = by_size(
      cells, [](const Assessment& cell) { return cell.obstacles == std::vector{Obstacle::over_budget}; });
  if (!too_big.empty()) {
    sentences.push_back(fmt::format(
        "The smallest build that meets the other limits is {}: {} {}, {} over the budget.", too_big[0]->label,
        format_bytes(too_big[0]->bytes), goal.measure == SizeMeasure::shipped ? "shipped" : "compressed",
        format_bytes(too_big[0]->bytes - *goal.limits.size_budget)));
  }
  const auto fitting = by_size(cells, [](const Assessment& cell) {
    return is_sound(cell) && !has(cell.obstacles, Obstacle::over_budget);
  });
  if (!fitting.empty()) {
    const Assessment* const nearest =
        std::ranges::min(fitting, {}, [](const Assessment* each) { return each->obstacles.size(); });
    sentences.push_back(fmt::format("The nearest{} is {}: {}.",
                                    goal.limits.size_budget ? " within the budget" : "", nearest->label,
                                    obstacles_phrase(*nearest)));
  }
  if (sentences.empty()) sentences.emplace_back("Every build is ruled out; the list of cells says why.");
  return sentences;
}

std::string grounds_of_choice(size_t count, bool by_speed) {
  if (count == 1) return "It is the only build that meets the limits.";
  const std::string builds = fmt::format("the {} builds that meet the limits", format_count(count));
  return by_speed ? "Of " + builds + ", none is measurably faster." : "It is the smallest of " + builds + ".";
}

std::string size_in(SizeMeasure measure, uint64_t bytes) {
  return format_bytes(bytes) + (measure == SizeMeasure::deflated ? " compressed" : "");
}

std::string runner_up(const Assessment& pick, const Assessment& smallest, const Assessment& next,
                      SizeMeasure measure) {
  if (&smallest != &pick) {
    return fmt::format("The smallest ({}) would save {}, and {}.", smallest.label,
                       size_in(measure, pick.bytes - smallest.bytes),
                       time_phrase(smallest.time->ratio / pick.time->ratio));
  }
  const std::string gap =
      next.bytes == pick.bytes ? "is as large" : "adds " + size_in(measure, next.bytes - pick.bytes);
  return fmt::format("The next smallest ({}) {}.", next.label, gap);
}

const Assessment* choose(Recommendation& advice, const Candidates& cells, const Goal& goal) {
  const auto fit = by_size(advice.cells, is_fit);
  if (fit.empty()) {
    advice.headline = "No build meets the limits";
    advice.reasons = near_misses(advice.cells, goal);
    return nullptr;
  }
  // Bytes within a budget are free, so they are spent on speed. A program is run to find what is fastest.
  const bool by_speed = (goal.limits.size_budget || cells.results().program) && !advice.references.empty();
  const Assessment* const pick = by_speed ? fastest_of(fit) : fit.front();
  const Candidate& cell = cells.named(pick->id);
  advice.ship = pick->id;
  advice.headline = !pick->time ? "Smallest, but not timed: " + pick->label
                                : (cells.results().current == pick->id ? "Keep " : "Ship ") + pick->label;
  auto& reasons = advice.reasons = cell.facts;
  reasons.insert(reasons.begin(), grounds_of_choice(fit.size(), by_speed));
  if (cell.lost.value_or(0) > 0) reasons.emplace_back("No target GPU would run the kernels that it loses.");
  if (const auto& time = pick->time) {
    const Candidate& reference = cells.named(advice.references.at(time->gpu));
    const Speed& speed = *cell.speed_on(time->gpu);
    if (speed.anchor != reference.id)
      reasons.push_back(fmt::format("Compared with the fastest baseline ({}) on {}, it {}.", reference.label,
                                    time->gpu, time_phrase(time->ratio)));
    if (!goal.limits.gpus.empty() && !is_target(speed, goal))
      reasons.emplace_back("No target GPU was timed.");
  }
  if (fit.size() > 1) reasons.push_back(runner_up(*pick, *fit[0], *fit[1], goal.measure));
  return pick;
}

// The problems that keep a cell from being recommended under these limits.
std::vector<CellCheck> relevant(std::vector<CellCheck> problems, const std::vector<Assessment>& assessed) {
  std::set<std::pair<std::string, Obstacle>> present;
  for (const auto& cell : assessed) {
    for (const Obstacle each : cell.obstacles) present.emplace(cell.id, each);
  }
  std::erase_if(problems,
                [&](const CellCheck& each) { return !present.contains({each.cell, *each.check.reason}); });
  return problems;
}

Recommendation decide(const Results& results, const Goal& goal) {
  const std::vector<Arch>& targets = goal.limits.gpus;
  Candidates cells(results, targets, goal.failed_gates);
  Recommendation advice{.references = references_for(cells, goal)};
  Assessor assessor(cells, goal, advice.references);
  for (const Candidate& cell : cells.all()) {
    if (is_chosen(cell.axes, goal.only)) advice.cells.push_back(assessor.assess(cell));
  }
  if (advice.references.empty()) advice.best_links = best_links_of(advice.cells, cells);
  const auto narrow =
      targets.empty() ? rule_out_narrow(advice.cells, cells) : std::vector<const Assessment*>();
  advice.frontier = frontier_of(advice.cells, !advice.references.empty());

  std::vector<CellCheck> problems = relevant(problems_of(cells), advice.cells);
  std::ranges::move(assessor.slowdowns, std::back_inserter(problems));
  sort_problems(problems);
  advice.avoid = pitfalls_of(problems, cells.all(), varying_axes(results));

  const Assessment* const pick = choose(advice, cells, goal);
  const auto unserved = pick != nullptr && !narrow.empty()
                            ? lacking(cells.named(pick->id).serves, cells.named(narrow[0]->id).serves)
                            : std::vector<std::string>();
  if (!unserved.empty() && narrow[0]->bytes < pick->bytes) {
    advice.reasons.push_back(fmt::format(
        "You would save {} with {}, but it has no code for {}. Name your GPUs if you do not need that.",
        size_in(goal.measure, pick->bytes - narrow[0]->bytes), narrow[0]->label,
        listed(gpu_labels(unserved))));
  }
  const auto today =
      std::ranges::find_if(advice.cells, [&](const Assessment& each) { return each.id == results.current; });
  if (today != advice.cells.end() && !is_fit(*today))
    advice.reasons.push_back(fmt::format("What you ship today ({}) does not meet the limits: {}.",
                                         today->label, obstacles_phrase(*today)));
  return advice;
}

}  // namespace

std::vector<size_t> pareto_frontier(const std::vector<std::pair<double, double>>& points, double tie) {
  std::vector<size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return points[index]; });
  std::vector<size_t> frontier;
  for (const size_t index : order) {
    if (frontier.empty() || points[index].second * (1 + tie) < points[frontier.back()].second)
      frontier.push_back(index);
  }
  return frontier;
}

Goal default_goal(const Results& results) {
  check::Limits limits{.gpus = architectures_named(results.gpus),
                       .slowdown = check::usual_slowdown,
                       .case_slowdown = check::usual_case_slowdown,
                       .size_budget = results.size_budget};
  // Older results hold the budget only in the findings of the cells that are over it.
  for (const CellResult& cell : results.cells) {
    const auto over = std::ranges::find(cell.findings, "over-budget", &Problem::kind);
    if (!limits.size_budget && over != cell.findings.end() && cell.size)
      limits.size_budget = cell.size->shipped_bytes - over->bytes.value_or(1);
  }
  return {limits};
}

std::map<std::string, std::string> references_for(const Candidates& cells, const Goal& goal) {
  const auto rank = [&](const std::string& id, const std::string& gpu) {
    const Candidate& cell = cells.named(id);
    return std::pair(!cell.faults.empty(),
                     cell.speed_on(gpu)->level_us.value_or(std::numeric_limits<double>::max()));
  };
  std::map<std::string, std::string> references;
  for (const Candidate& cell : cells.all()) {
    for (const Speed& speed : cell.speeds) {
      if (!is_chosen(cell.axes, goal.only) || cells.named(speed.anchor).speed_on(speed.gpu) == nullptr)
        continue;
      std::string& best = references.try_emplace(speed.gpu, speed.anchor).first->second;
      if (rank(speed.anchor, speed.gpu) < rank(best, speed.gpu)) best = speed.anchor;
    }
  }
  // Another GPU's timings are poor evidence, but better than none: they count only if no target was timed.
  const auto off_target = [&](const auto& each) {
    return !is_target(*cells.named(each.second).speed_on(each.first), goal);
  };
  if (!std::ranges::all_of(references, off_target)) std::erase_if(references, off_target);
  return references;
}

bool Recommendation::ships(const std::string& id) const {
  return ship == id || std::ranges::count(each, std::optional(id), &PartDecision::ship) > 0;
}

bool Recommendation::is_reference(const std::string& id, const std::string& gpu) const {
  const auto is_in = [&](const std::map<std::string, std::string>& ids) {
    return ids.contains(gpu) && ids.at(gpu) == id;
  };
  return is_in(references) || std::ranges::any_of(each, is_in, &PartDecision::references);
}

Recommendation recommend(const Results& results, const Goal& goal) {
  const std::vector<std::string> axes = results.ship_each.value_or(std::vector<std::string>());
  std::vector<Axes> groups;
  for (const CellResult& cell : results.cells) {
    Axes group = cell.axes;
    std::erase_if(group, [&](const auto& axis) { return !has(axes, axis.first); });
    if (is_chosen(cell.axes, goal.only) && group.size() == axes.size() && !has(groups, group))
      groups.push_back(group);
  }
  if (groups.size() < 2) return decide(results, goal);
  Recommendation all = decide(results, goal);
  all = {.references = all.references, .cells = all.cells};
  std::vector<std::string> without;
  for (const Axes& group : groups) {
    Goal own = goal;
    for (const auto& [axis, value] : group) own.only[axis] = {value};
    Recommendation part = decide(results, own);
    const std::string values = axes_phrase(group, axes);
    all.each.push_back({values, part.ship, part.headline, part.references});
    all.reasons.push_back(
        fmt::format("For {}: {} {}", values, sentence(part.headline), part.reasons.front()));
    if (!part.ship) without.push_back(values);
    std::ranges::move(part.avoid, std::back_inserter(all.avoid));
    std::ranges::move(part.frontier, std::back_inserter(all.frontier));
    for (Assessment& cell : part.cells)
      *std::ranges::find(all.cells, cell.id, &Assessment::id) = std::move(cell);
  }
  all.headline = without.empty() ? "A build for each " + listed(axes)
                                 : "No build meets the limits for " + listed(without);
  return all;
}

}  // namespace matrix::recommend
