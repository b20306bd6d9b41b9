// The checks that need a GPU: values and times.
#pragma once

#include "check/check.hpp"
#include "check/timing/difference.hpp"

namespace matrix::check {

void check_timings(const Subject& subject, std::span<const Subject> references, const Limits& limits,
                   Checks& checks);

// The checks of time on one GPU model, for timings that are paired already.
Checks check_times(const RunDifference& run, const Limits& limits);

// Whether that GPU could never have run the subject.
bool cannot_run(const Subject& subject, const GpuRun& run);
std::string why_not_timed(const Subject& subject);

}  // namespace matrix::check
