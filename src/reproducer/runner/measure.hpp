#pragma once

#include "runner/protocol.hpp"
#include "runner/timer.hpp"
#include "runner/tracer.hpp"
#include "runner/values.hpp"
#include "runner/verify.hpp"

namespace reproducer {

struct Instruments {
  const PayloadTable& payload;
  cudaStream_t stream;
  Timer& timer;
  Patterns& patterns;
};

// Each fills in the outcome as far as it gets, and throws Failure or Unsupported.
void survey_case(const Task& task, const Instruments& instruments, Tracer& tracer, References& references,
                 Outcome& outcome);
// Runs the chosen algorithm once, and of an RNN only a few steps.
void load_kernels(const Task& task, const Instruments& instruments);
void time_case(const Task& task, const Instruments& instruments, Outcome& outcome);
void run_case_once(const Task& task, const Instruments& instruments, Outcome& outcome);

}  // namespace reproducer
