// Watches a program that knows nothing of matrix, and all that it starts. See src/workload/tracer.
#pragma once

#include <chrono>
#include <map>
#include <set>

#include "core/results/timing.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "workload/tracer/protocol.hpp"

namespace matrix::workload {

struct Trace {
  // Why the kernels and cubins are not known; empty if they are.
  std::string problem;
  // In the order of their first launch.
  std::vector<KernelTime> kernels;
  // By tracer::cubin_hash().
  std::set<uint64_t> cubins;
  // The real paths of programs and libraries, if the loader was watched.
  std::set<fs::path> opened;
  // The stems of the libraries that were asked for and hidden.
  std::set<std::string> hidden;
  // These are 0 if not measured. From the start of the run:
  double first_kernel_us = 0;
  // The peak of the largest process, less the files that it had mapped at its end.
  uint64_t host_memory_bytes = 0;
  // In use on the whole GPU as a process ended.
  uint64_t gpu_memory_bytes = 0;
};

// From a real path to the file to load in its place, or to nothing, which hides it.
using Replacements = std::map<fs::path, fs::path>;

// Loads a file in place of every library of that name, wherever the program would have found its own.
struct Swap {
  // "libcudnn", or "libcudnn_*".
  std::string stem;
  // Another major version is left alone. Empty for any.
  std::string major;
  // Empty hides the library.
  fs::path file;
};

// The variable as the command will see it: its own value, or else this process's. Empty if it has none.
std::string value_for(const Command& command, const std::string& variable);

// For one run of one command, which must start right after this is made.
class Tracing {
 public:
  // Adds to the command's environment. `cupti_folder` is searched before the usual places.
  explicit Tracing(Command& command, const fs::path& cupti_folder = {}, bool kernels = true);

  // Of the swaps, the first that fits counts.
  void watch_loader(Command& command, const Replacements& replacements,
                    const std::vector<Swap>& swaps = {}) const;
  // Whether the run failed for want of the thread-local storage that watching takes. Later runs get more.
  static bool should_run_again(const ProcessResult& result);

  void set_window(const tracer::TimeWindow& window) const;
  // Whether every process that started CUDA has written its whole trace.
  bool is_whole() const;
  // The program must be able to write there.
  const fs::path& folder() const { return folder_.path(); }
  Trace read() const;

 private:
  TemporaryFolder folder_;
  bool profiled_ = false;
  std::chrono::system_clock::time_point start_;
};

}  // namespace matrix::workload
