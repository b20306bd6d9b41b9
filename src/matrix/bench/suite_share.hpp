// How much of a program's GPU time the suite that was captured from it replays.
#pragma once

#include <optional>
#include <string>

#include "workload/logs/import.hpp"
#include "workload/program/trace.hpp"

namespace matrix::bench {

struct SuiteShare {
  // Why the rest is empty; empty if it is not.
  std::string not_measured;
  // The time of all the program's kernels, and the part of it, from 0 to 1, in the calls that the suite
  // replays.
  std::optional<double> kernels_us;
  std::optional<double> share;
  // Whether that part also holds calls that were left out.
  bool upper_bound = false;
};

// For a command that is traced: also tells which calls launch its kernels, and marks the products that cuDNN
// calls in cuBLASLt's log.
void trace_library_calls(Command& command);

SuiteShare suite_share(const workload::Tracing& tracing, const logs::ImportedLog& log);

}  // namespace matrix::bench
