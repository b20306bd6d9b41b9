// Times a user's own program by the kernels that it launches, with one set of files and then another.
#pragma once

#include "workload/program/trace.hpp"
#include "workload/program/turns.hpp"

namespace matrix::workload {

// How often each line was printed. A long one is cut short, and ends with its hash.
using PrintedLines = std::map<std::string, size_t>;

struct ProgramRun {
  // "exited with status 1", and the last that it said. Empty if it succeeded.
  std::string failure;
  std::string output_sha256;
  PrintedLines lines;
  Trace trace;
  // Of the window.
  double seconds = 0;
  // The end of what it printed, on both streams.
  std::string said;
  int status = 0;
};

struct RunOptions {
  std::vector<Swap> swaps;
  Window window;
  // Without them, only the loader is watched.
  bool kernels = true;
  fs::path cupti_folder;
};

ProgramRun run_program(const Command& command, const Replacements& replacements,
                       const RunOptions& options = {});

// Adds one run to a case of GPU time. Its kernels are those that every run launched.
void add_gpu_time(const Trace& trace, CaseResult& result);

struct ProgramBench {
  // Its one case is the program's GPU time, with the kernels that every process launched.
  GpuRun run;
  // They end with the first that fails.
  std::vector<ProgramRun> runs;
};

// One entry for each set of replacements, in order.
std::vector<ProgramBench> bench_program(const Command& command, const std::vector<Replacements>& sides,
                                        const Gpu& gpu, const BenchOptions& options);
// The same where each side has a command of its own.
std::vector<ProgramBench> bench_programs(const std::vector<Command>& commands,
                                         const std::vector<Replacements>& sides, const Gpu& gpu,
                                         const BenchOptions& options);

}  // namespace matrix::workload
