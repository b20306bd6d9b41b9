// The samples of one process are not independent: they share its memory addresses, its clock and its
// neighbours, so they agree far better with each other than with the next process's. A test on pooled samples
// would call a cell slower than itself. The unit here is therefore the process.
//
// The ratio is the difference of the two sides' mean logarithms, and its interval is Yuen's: Welch's t
// interval on trimmed means, so that one disturbed process out of many decides nothing. A verdict needs more
// than an interval that excludes 1, since a report holds thousands of comparisons and some would do that by
// chance: the whole interval must clear a margin.
//
// Showing that a case is within a limit is the opposite claim, and it has to hold of every case, so chance
// works against it. It takes the usual test of equivalence: a one-sided bound at 95%.
#include "check/timing/statistics.hpp"

#include <algorithm>
#include <cmath>

#include <boost/math/distributions/students_t.hpp>

namespace matrix::check {
namespace {

// An RNN's time includes the CPU's launching, whose speed differs this much between a machine's cores and
// moments. A few processes can all meet the same speed by chance, so their spread does not show it.
constexpr double margin_with_launches = 1.1;
constexpr double bound_confidence = 0.95;

// Boost's default of long double takes most of the time of comparing a fleet's results.
using StudentsT = boost::math::students_t_distribution<
    double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

struct Estimate {
  double mean = 0;
  // Of that mean.
  double variance = 0;
  double freedom = 0;
};

Estimate estimate_logarithm(std::vector<double> values) {
  std::ranges::sort(values);
  for (double& value : values) value = std::log(value);
  // From each end. Five processes are too few to spare any.
  const size_t trimmed = values.size() <= 5 ? 0 : values.size() / 4;
  const auto kept = static_cast<double>(values.size() - 2 * trimmed);
  Estimate estimate{.freedom = kept - 1};
  for (size_t i = trimmed; i + trimmed < values.size(); ++i) estimate.mean += values[i] / kept;
  const double least = values[trimmed];
  const double most = values[values.size() - 1 - trimmed];
  double centre = 0;
  for (const double value : values)
    centre += std::clamp(value, least, most) / static_cast<double>(values.size());
  for (const double value : values) {
    estimate.variance += std::pow(std::clamp(value, least, most) - centre, 2) / (kept * (kept - 1));
  }
  return estimate;
}

double half_width(const Estimate& one, const Estimate& other, double probability) {
  const double variance = one.variance + other.variance;
  if (variance < 1e-24) return 0;
  const double freedom =
      variance * variance /
      (one.variance * one.variance / one.freedom + other.variance * other.variance / other.freedom);
  return quantile(StudentsT(freedom), probability) * std::sqrt(variance);
}

Verdict verdict_of(const Comparison& comparison, double floor, double margin) {
  const double change = std::max(margin, floor);
  if (comparison.low > change) return Verdict::slower;
  if (comparison.high < 1 / change) return Verdict::faster;
  const double same = std::max(same_within, floor);
  return comparison.high <= same && comparison.low >= 1 / same ? Verdict::same : Verdict::inconclusive;
}

bool usable(const std::vector<double>& times) {
  return !times.empty() &&
         std::ranges::all_of(times, [](double time) { return time > 0 && std::isfinite(time); });
}

// Extra processes time only some cases, so there are as many sums as processes that timed them all.
std::vector<double> sum_by_process(const CaseList& cases, double (*term)(double)) {
  if (cases.empty()) return {};
  std::vector<double> sums(cases.front()->samples_us.size());
  for (const CaseResult* result : cases) {
    const std::vector<double> times = process_times(*result);
    if (result->status != CaseStatus::ok || !usable(times)) return {};
    sums.resize(std::min(sums.size(), times.size()));
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += result->weight * term(times[i]);
  }
  return sums;
}

}  // namespace

double typical_time(const std::vector<double>& times) {
  // The logarithm would blur a time that never varies.
  return std::ranges::min(times) == std::ranges::max(times) ? times.front()
                                                            : std::exp(estimate_logarithm(times).mean);
}

double margin_of(const CaseList& cases) {
  const auto launches = [](const CaseResult* result) { return result->includes_launching.value_or(false); };
  return std::ranges::all_of(cases, launches) ? margin_with_launches : usual_margin;
}

TimeChange time_change(const std::vector<double>& times, const std::vector<double>& baseline_times,
                       double noise_floor, double margin) {
  if (!usable(times) || !usable(baseline_times)) return {};
  if (std::min(times.size(), baseline_times.size()) < fewest_processes) {
    return {{.ratio = median(times) / median(baseline_times),
             .low = std::ranges::min(times) / std::ranges::max(baseline_times),
             .high = std::ranges::max(times) / std::ranges::min(baseline_times)}};
  }
  const Estimate own = estimate_logarithm(times);
  const Estimate baseline = estimate_logarithm(baseline_times);
  const double difference = own.mean - baseline.mean;
  const double reach = half_width(own, baseline, (1 + interval_confidence) / 2);
  Comparison comparison{.ratio = std::exp(difference),
                        .low = std::exp(difference - reach),
                        .high = std::exp(difference + reach)};
  comparison.verdict = verdict_of(comparison, 1 + noise_floor / std::exp(baseline.mean), margin);
  return {comparison, std::exp(difference + half_width(own, baseline, bound_confidence))};
}

// The correction is a model, so it never makes a case `slower` or `faster`.
TimeChange time_change(const CaseResult& result, const CaseResult& baseline) {
  const double floor = noise_floor_of(result.description);
  const TimeChange measured =
      time_change(process_times(result), process_times(baseline), floor, margin_of({&result}));
  if (measured.comparison.verdict != Verdict::inconclusive || baseline.launch_us.empty()) return measured;
  const double launch_us = median(baseline.launch_us);
  const TimeChange evened =
      time_change(process_times_at(result, launch_us), process_times_at(baseline, launch_us), floor);
  return evened.comparison.verdict == Verdict::same ? evened : measured;
}

std::vector<double> weighted_sums(const CaseList& cases) {
  return sum_by_process(cases, [](double time) { return time; });
}

std::vector<double> geometric_means(const CaseList& cases) {
  double weights = 0;
  for (const CaseResult* result : cases) weights += result->weight;
  std::vector<double> means = sum_by_process(cases, [](double time) { return std::log(time); });
  for (double& mean : means) mean = std::exp(mean / weights);
  return means;
}

}  // namespace matrix::check
