// A history holds thousands of series and is read every night, so a false alarm must be far rarer than the
// usual 1%. Timings also have spikes: a night with a busy neighbour is not a step. So, on logarithms:
//
// 1. The noise comes from the differences between neighbours, which a step or two hardly moves.
// 2. A run far from the median of the five around it is replaced by that median. This keeps edges sharp.
// 3. Optimal partitioning cuts the series into levels. Unlike splitting in two, it also finds a regression
//    that was fixed a week later.
// 4. A cut stays only if the medians on its two sides differ by a margin, and by many standard errors.
// 5. Each cut is then placed again on the runs as they were measured, with a loss that a spike cannot
//    dominate.
#include "ci/history/steps.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "core/results/samples.hpp"

namespace matrix::ci {
namespace {

using Levels = std::vector<double>;
// The first place of each level, and then the length of the series.
using Cuts = std::vector<size_t>;

// In variances: what a further level must explain.
constexpr double level_penalty = 20;
constexpr double spike_deviations = 3;

double median_between(const Levels& values, size_t first, size_t end) {
  return median(
      {values.begin() + static_cast<ptrdiff_t>(first), values.begin() + static_cast<ptrdiff_t>(end)});
}

// From a high quantile, since the median difference would miss a GPU that flips between two speeds.
double deviation_of(const Levels& values) {
  constexpr double quantile = 0.8;
  constexpr double normal_quantile = 1.2816;
  Levels differences;
  for (size_t i = 1; i < values.size(); ++i) differences.push_back(std::abs(values[i] - values[i - 1]));
  std::ranges::sort(differences);
  const auto place = static_cast<size_t>(quantile * static_cast<double>(differences.size() - 1));
  return differences[place] / normal_quantile / std::numbers::sqrt2;
}

Levels without_spikes(const Levels& values, double deviation) {
  constexpr size_t width = 2 * runs_to_confirm - 1;
  Levels result = values;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t first = std::min(std::max(i, width / 2) - width / 2, values.size() - width);
    const double usual = median_between(values, first, first + width);
    if (std::abs(values[i] - usual) > spike_deviations * deviation) result[i] = usual;
  }
  return result;
}

Cuts best_partition(const Levels& values, double penalty) {
  const size_t count = values.size();
  Levels sums(count + 1);
  for (size_t i = 0; i < count; ++i) sums[i + 1] = sums[i] + values[i] - values[0];
  // The squared error, less the sum of squares, which every partition shares.
  Levels cost(count + 1, std::numeric_limits<double>::infinity());
  Cuts last_cut(count + 1);
  cost[0] = 0;
  for (size_t end = runs_to_confirm; end <= count; ++end) {
    for (size_t first = 0; first + runs_to_confirm <= end; ++first) {
      const double sum = sums[end] - sums[first];
      const double total = cost[first] + penalty - sum * sum / static_cast<double>(end - first);
      if (total < cost[end]) std::tie(cost[end], last_cut[end]) = std::pair(total, first);
    }
  }
  Cuts cuts{count};
  while (cuts.front() != 0) cuts.insert(cuts.begin(), last_cut[cuts.front()]);
  return cuts;
}

// 1 or more for a cut that is a step.
double strength_of(const Levels& values, const Cuts& cuts, size_t which, double deviation, double floor) {
  const double before = median_between(values, cuts[which - 1], cuts[which]);
  const double after = median_between(values, cuts[which], cuts[which + 1]);
  const double error = deviation * std::sqrt(1 / static_cast<double>(cuts[which] - cuts[which - 1]) +
                                             1 / static_cast<double>(cuts[which + 1] - cuts[which]));
  const double margin = std::log(std::max(least_step, 1 + floor / std::exp(before)));
  return std::abs(after - before) / std::max(margin, standard_errors * error);
}

void drop_weak_cuts(const Levels& values, double deviation, double floor, Cuts& cuts) {
  while (cuts.size() > 2) {
    Levels strengths;
    for (size_t i = 1; i + 1 < cuts.size(); ++i)
      strengths.push_back(strength_of(values, cuts, i, deviation, floor));
    const auto weakest = std::ranges::min_element(strengths);
    if (*weakest >= 1) return;
    cuts.erase(cuts.begin() + 1 + (weakest - strengths.begin()));
  }
}

size_t best_place(const Levels& values, size_t first, size_t cut, size_t end) {
  const double before = median_between(values, first, cut);
  const double after = median_between(values, cut, end);
  const auto loss = [&](double value, double level) {
    return std::min(std::abs(value - level), std::abs(after - before));
  };
  size_t best = cut;
  double least = std::numeric_limits<double>::infinity();
  double total = 0;
  for (size_t place = first + 1; place < end; ++place) {
    total += loss(values[place - 1], before) - loss(values[place - 1], after);
    if (total < least) std::tie(least, best) = std::pair(total, place);
  }
  return best;
}

}  // namespace

std::vector<Step> steps_in_times(const std::vector<double>& microseconds, double noise, double floor) {
  if (microseconds.size() < 2 * runs_to_confirm) return {};
  Levels values = microseconds;
  for (double& value : values) value = std::log(value);
  const double deviation = std::max({deviation_of(values), noise, 1e-4});
  const Levels smooth = without_spikes(values, deviation);
  if (std::ranges::max(smooth) - std::ranges::min(smooth) < std::log(least_step)) return {};
  Cuts cuts = best_partition(smooth, level_penalty * deviation * deviation);
  drop_weak_cuts(values, deviation, floor, cuts);
  for (size_t i = 1; i + 1 < cuts.size(); ++i)
    cuts[i] = best_place(values, cuts[i - 1], cuts[i], cuts[i + 1]);
  std::vector<Step> steps;
  for (size_t i = 1; i + 1 < cuts.size(); ++i) {
    steps.push_back({cuts[i], median_between(microseconds, cuts[i - 1], cuts[i]),
                     median_between(microseconds, cuts[i], cuts[i + 1])});
  }
  return steps;
}

std::vector<Step> steps_in_counts(const std::vector<double>& counts, double least_share) {
  std::vector<Step> steps;
  for (size_t i = 1; i < counts.size(); ++i) {
    if (std::abs(counts[i] - counts[i - 1]) > least_share * counts[i - 1])
      steps.push_back({i, counts[i - 1], counts[i]});
  }
  return steps;
}

}  // namespace matrix::ci
