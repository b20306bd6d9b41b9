// Which build to ship, given the reader's limits. docs/report.md states the rules.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "matrix/recommend/pitfalls.hpp"

namespace matrix::recommend {

enum class SizeMeasure { shipped, deflated };
constexpr auto enum_names(SizeMeasure /*unused*/) {
  return std::array{"shipped", "deflated"};
}

// What the reader asks for.
struct Goal {
  // The GPUs, the two slowdowns, and `size_budget`, which is in `measure`.
  check::Limits limits;
  SizeMeasure measure = SizeMeasure::shipped;
  // Only these cells are considered.
  AxisChoices only;
  // The ids of the cells that failed the gates, where those were applied.
  std::set<std::string> failed_gates;
};

// The matrix's GPUs and size budget, and the usual slowdowns.
Goal default_goal(const Results& results);

// A time divided by the reference's, with its interval.
struct RelativeTime {
  std::string gpu;
  double ratio = 1;
  double low = 1;
  double high = 1;
};

struct Assessment {
  std::string id;
  std::string label;
  // In the limits' measure.
  uint64_t bytes = 0;
  // Of the kernels that a target GPU would run.
  std::optional<uint64_t> lost;
  // On the GPU where the cell does worst.
  std::optional<RelativeTime> time;
  std::vector<Obstacle> obstacles;
  // The evidence for each of those.
  std::vector<check::Check> checks;
};

// The smallest build that meets the limits, of those that differ only in their link.
struct BestLink {
  // "cuda 11.8, cudnn 8.9.7".
  std::string versions;
  std::string link;
  std::string id;
  uint64_t bytes = 0;
};

// The decision for one value of the axes whose every value ships.
struct PartDecision {
  // "torch 2.10".
  std::string values;
  std::optional<std::string> ship;
  std::string headline;
  std::map<std::string, std::string> references;
};

struct Recommendation {
  // Empty if no cell meets the limits.
  std::optional<std::string> ship;
  std::string headline;
  std::vector<std::string> reasons;
  std::vector<Pitfall> avoid;
  // For each GPU model that counts, the fastest baseline: the cell that times are divided by.
  std::map<std::string, std::string> references;
  // The cells that no other beats on both size and time (with no timings, lost kernels), smallest first.
  std::vector<std::string> frontier;
  // The cells considered, in the matrix's order.
  std::vector<Assessment> cells;
  // With no timings, and several versions.
  std::vector<BestLink> best_links;
  // With these, `ship` is empty.
  std::vector<PartDecision> each;

  bool ships(const std::string& id) const;
  bool is_reference(const std::string& id, const std::string& gpu) const;
};

Recommendation recommend(const Results& results, const Goal& goal);

// The places of the points that no other beats on both coordinates, lower being better, by rising x. A y that
// is lower by no more than the fraction `tie` counts as equal.
std::vector<size_t> pareto_frontier(const std::vector<std::pair<double, double>>& points, double tie);

// For each GPU model that counts, the fastest baseline of the chosen cells.
std::map<std::string, std::string> references_for(const Candidates& cells, const Goal& goal);

}  // namespace matrix::recommend
