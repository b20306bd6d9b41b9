#include "core/results/samples.hpp"

#include <algorithm>
#include <cmath>

namespace matrix::inline core {

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at(values.size() / 2) + values.at((values.size() - 1) / 2)) / 2;
}

std::vector<double> process_times(const CaseResult& result) {
  std::vector<double> times;
  for (const std::vector<double>& samples : result.samples_us) {
    if (!samples.empty()) times.push_back(median(samples));
  }
  return times;
}

std::vector<double> process_times_at(const CaseResult& result, double launch_us) {
  std::vector<double> times = process_times(result);
  if (times.size() != result.launch_us.size()) return {};
  double launches = 0;
  for (const KernelTime& kernel : result.kernels) launches += kernel.launches;
  for (size_t i = 0; i < times.size(); ++i) times[i] += launches * (launch_us - result.launch_us[i]);
  return times;
}

bool is_timed(const CaseResult& result) {
  const std::vector<double> times = process_times(result);
  return result.status == CaseStatus::ok && !times.empty() &&
         std::ranges::all_of(times, [](double time) { return time > 0 && std::isfinite(time); });
}

bool ran_cases(const GpuRun& run) {
  return !run.cases.empty();
}

bool has_measurements(const GpuRun& run) {
  return ran_cases(run) || !run.startup.empty();
}

}  // namespace matrix::inline core
