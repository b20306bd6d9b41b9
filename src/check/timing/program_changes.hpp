// Where a program's GPU time went in two cells, as people find by reading two profiles side by side.
#pragma once

#include "core/results/timing.hpp"

namespace matrix::check {

struct CallChange {
  // The longest call of that work on each side. Either may be null.
  const ProgramCall* own = nullptr;
  const ProgramCall* theirs = nullptr;
  double own_us = 0;
  double their_us = 0;
};

struct KernelChange {
  const KernelTime* kernel = nullptr;
  double own_us = 0;
  double their_us = 0;
};

// Both runs must be of a program. The largest change comes first.
std::vector<CallChange> changed_calls(const GpuRun& own, const GpuRun& theirs);
// Of the kernels that none of the calls launches.
std::vector<KernelChange> changed_kernels(const GpuRun& own, const GpuRun& theirs);

// The call that tells most of why the program is wrong or slower. Both sides have it; else both are null.
CallChange telling_call(const GpuRun& own, const GpuRun& theirs);

}  // namespace matrix::check
