#include "workload/logs/explanation.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/results/samples.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::logs {
namespace {

// One pair's cases, by the end of their names: "first+batch".
using Roles = std::map<std::string, const CaseResult*>;

std::string free_role(size_t side) {
  return side_names.at(side) + std::string(free_suffix);
}

std::string changed_role(size_t side, Factor factor) {
  return side_names.at(side) + ("+" + name_of(factor));
}

std::vector<Roles> pairs_of(const GpuRun& run) {
  std::map<std::string, Roles> named;
  for (const CaseResult& result : run.cases) {
    const size_t slash = result.name.rfind('/');
    if (slash != std::string::npos)
      named[result.name.substr(0, slash)][result.name.substr(slash + 1)] = &result;
  }
  std::vector<Roles> pairs;
  for (const auto& [name, roles] : named) {
    if (roles.contains(side_names[0]) && roles.contains(side_names[1]) && roles.contains(free_role(0)) &&
        roles.contains(free_role(1))) {
      pairs.push_back(roles);
    }
  }
  return pairs;
}

std::optional<double> weighted_time(const CaseResult& result) {
  const std::vector<double> times = process_times(result);
  if (result.status != CaseStatus::ok || times.empty() || median(times) <= 0) return std::nullopt;
  return result.weight * median(times);
}

// The time of `role` over that of `base`, summed over the pairs in which both were timed. A pair that does
// not differ in a factor has no such role, and adds the same to both sums.
std::optional<double> time_ratio(const std::vector<Roles>& pairs, const std::string& role,
                                 const std::string& base) {
  double above = 0;
  double below = 0;
  bool measured = false;
  for (const Roles& roles : pairs) {
    const auto time = weighted_time(*roles.at(roles.contains(role) ? role : base));
    const auto base_time = weighted_time(*roles.at(base));
    if (!time || !base_time) continue;
    above += *time;
    below += *base_time;
    measured |= roles.contains(role);
  }
  return measured ? std::optional(above / below) : std::nullopt;
}

std::optional<double> inverse(std::optional<double> ratio) {
  return ratio ? std::optional(1 / *ratio) : std::nullopt;
}

std::optional<FactorCost> setting_cost(const std::vector<Roles>& pairs, Factor factor) {
  const std::string forward = changed_role(0, factor);
  const std::string backward = changed_role(1, factor);
  std::set<std::string> values;
  for (const Roles& roles : pairs) {
    if (roles.contains(forward) && roles.contains(backward)) {
      values.insert(roles.at(backward)->report + ", " + roles.at(forward)->report);
    }
  }
  if (values.empty()) return std::nullopt;
  FactorCost cost{.factor = factor,
                  .within_first = time_ratio(pairs, forward, free_role(0)),
                  .within_second = inverse(time_ratio(pairs, backward, free_role(1))),
                  .values = values.size() == 1 ? *values.begin() : ""};
  cost.ratio = cost.within_first ? cost.within_first : cost.within_second;
  if (cost.within_first && cost.within_second)
    cost.ratio = std::sqrt(*cost.within_first * *cost.within_second);
  return cost;
}

FactorCost algorithm_cost(const std::vector<Roles>& pairs) {
  const auto first = time_ratio(pairs, side_names[0], free_role(0));
  const auto second = time_ratio(pairs, side_names[1], free_role(1));
  return {Factor::algorithm, first && second ? std::optional(*second / *first) : std::nullopt};
}

std::string times_text(double ratio) {
  return ratio >= 10 ? fmt::format("{:.0f}", ratio) : fmt::format("{:.2f}", ratio);
}

// How many times slower the factor makes the log that is slower in all.
double share_of(const FactorCost& cost, double total) {
  if (!cost.ratio) return 0;
  return total >= 1 ? *cost.ratio : 1 / *cost.ratio;
}

void conclude(Explanation& explanation) {
  std::string& statement = explanation.statement;
  if (!explanation.ratio) {
    statement = "The two logs' operations were not both timed, so no cause can be named.";
    return;
  }
  const double total = *explanation.ratio;
  const auto share = [&](const FactorCost& cost) { return share_of(cost, total); };
  std::vector<FactorCost>& factors = explanation.factors;
  std::ranges::stable_sort(factors, std::greater(), share);
  const double slowdown = std::max(total, 1 / total);
  if (slowdown < notable_ratio) {
    statement =
        fmt::format("For the same work, the two logs' differing operations are within {:.0f}% of each other.",
                    (notable_ratio - 1) * 100);
    return;
  }
  statement =
      fmt::format("For the same work, the {} log's differing operations take {} times as long as the {}'s. ",
                  side_names.at(total > 1 ? 1 : 0), times_text(slowdown), side_names.at(total > 1 ? 0 : 1));
  const FactorCost& top = factors.front();
  if (share(top) < notable_ratio) {
    statement += "No difference that was measured costs that by itself.";
    return;
  }
  if (factors.size() > 1 && share(factors[1]) >= notable_ratio &&
      share(factors[1]) * notable_ratio > share(top)) {
    statement += fmt::format("The {} (a factor of {}) and the {} ({}) cost about as much as each other.",
                             factor_title(top.factor), times_text(share(top)),
                             factor_title(factors[1].factor), times_text(share(factors[1])));
    return;
  }
  explanation.main_cause = top.factor;
  statement +=
      fmt::format("The main cause is the {}{}: by itself it costs a factor of {}.", factor_title(top.factor),
                  top.values.empty() ? "" : " (" + top.values + ")", times_text(share(top)));
}

Explanation explain(const std::vector<Roles>& pairs) {
  Explanation explanation{.ratio = time_ratio(pairs, side_names[1], side_names[0])};
  if (!explanation.ratio) {
    explanation.ratio = time_ratio(pairs, free_role(1), free_role(0));
    if (explanation.ratio) {
      explanation.notes.emplace_back(
          "The logged algorithms did not both run, so the total is for the fastest ones.");
    }
  }
  for (const Factor factor : settings) {
    if (const auto cost = setting_cost(pairs, factor)) explanation.factors.push_back(*cost);
  }
  explanation.factors.push_back(algorithm_cost(pairs));
  for (const Roles& roles : pairs) {
    for (const auto& [role, result] : roles) {
      if (weighted_time(*result)) continue;
      explanation.notes.push_back(
          fmt::format("{} was not timed, and is left out: {}", result->name, result->reason));
    }
  }
  conclude(explanation);
  for (const FactorCost& cost : explanation.factors) {
    if (!cost.ratio && explanation.ratio) {
      explanation.statement += fmt::format(" The {} could not be measured.", factor_title(cost.factor));
    }
  }
  return explanation;
}

}  // namespace

std::vector<Explanation> explain_factors(const Results& results) {
  std::vector<Explanation> explanations;
  for (const CellResult& cell : results.cells) {
    for (const GpuRun& run : cell.timings) {
      const std::vector<Roles> pairs = pairs_of(run);
      if (pairs.empty()) continue;
      Explanation& explanation = explanations.emplace_back(explain(pairs));
      explanation.cell = cell.id;
      explanation.gpu = run.gpu.name;
    }
  }
  return explanations;
}

}  // namespace matrix::logs
