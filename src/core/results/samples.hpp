#pragma once

#include <vector>

#include "core/results/timing.hpp"

namespace matrix::inline core {

// There must be at least one value.
double median(std::vector<double> values);

// One time for each process that measured the case: the median of its samples.
std::vector<double> process_times(const CaseResult& result);

// The same, had each of its kernels taken `launch_us` to start. Empty if the case lacks the measurements.
std::vector<double> process_times_at(const CaseResult& result, double launch_us);

// Whether it ran, and every process gave a time that can be one: positive and finite.
bool is_timed(const CaseResult& result);

// Whether the GPU ran the cell's cases, however they ended; and whether it ran those or the start-up.
bool ran_cases(const GpuRun& run);
bool has_measurements(const GpuRun& run);

}  // namespace matrix::inline core
