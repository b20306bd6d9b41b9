// What one cell did on one GPU. The bench stage fills in the measurements, and the judge the verdicts.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reproducer/runner/events.hpp"

namespace matrix::inline core {

struct Gpu {
  // "NVIDIA H100 80GB HBM3". Timings are compared only within one name.
  std::string name;
  std::string sm;
  std::string driver;
  uint64_t memory_bytes = 0;
  int max_sm_clock_mhz = 0;
  int max_memory_clock_mhz = 0;
};

enum class Verdict { faster, same, slower, inconclusive };
constexpr auto enum_names(Verdict /*unused*/) {
  return std::array{"faster", "same", "slower", "inconclusive"};
}

// This time divided by the baseline's, with its confidence interval.
struct Comparison {
  Verdict verdict = Verdict::inconclusive;
  double ratio = 1;
  double low = 1;
  double high = 1;
};

struct Cause {
  // Stable, for scripts: "kernel-missing", "sub-library-absent", "unknown".
  std::string kind;
  std::string evidence;
  std::string remedy;
  std::optional<int64_t> remedy_bytes;
  // The baseline's kernels that the evidence names, demangled.
  std::vector<std::string> kernels;
};

using reproducer::CaseStatus;
using reproducer::KernelTime;
using reproducer::PassedOver;
using reproducer::Startup;

struct CaseResult {
  std::string name;
  // Shapes and types, in a line.
  std::string description;
  std::string model;
  double weight = 1;
  CaseStatus status = CaseStatus::failed;
  std::string reason;
  std::optional<double> median_us;
  // One list for each process that measured the case.
  std::vector<std::vector<double>> samples_us;
  std::string algorithm;
  uint64_t workspace_bytes = 0;
  std::vector<KernelTime> kernels;
  std::optional<Comparison> comparison;
  std::vector<Cause> causes;
  // Where the shape comes from: "pytorch#50153".
  std::string report;
  std::optional<PassedOver> passed_over;
  // The largest error among the sampled outputs, as a share of the tolerance: above 1 is `wrong-values`.
  std::optional<double> error_share;
  // What limits this measurement, such as outputs that could not be checked.
  std::vector<std::string> notes;
  // What an engine that cuDNN compiles at run time adds to the first call. One measurement, with no verdict.
  std::optional<double> compile_ms;
  // For each list of `samples_us`: what starting one kernel took the GPU in that process, measured apart from
  // the cell's libraries. Empty where launching is part of the work, and in older results.
  std::vector<double> launch_us;
  // True where the time includes the CPU's launching, as an RNN's does. Otherwise absent.
  std::optional<bool> includes_launching;
};

// The weighted sum of a model's cases.
struct ModelResult {
  std::string name;
  std::optional<double> total_us;
  std::optional<Comparison> comparison;
};

// A relation between cases of one cell that the suite says should hold.
struct RelationResult {
  std::string statement;
  // Empty where the measurements cannot tell.
  std::optional<bool> holds;
  std::optional<Comparison> comparison;
  std::string evidence;
  std::vector<Cause> causes;
};

// The kernels that one shipped file holds for a run's GPU, as keys of `Results::kernel_lists`.
struct IndexedFile {
  std::string name;
  std::string native;
  // Those that it has only as PTX.
  std::string jit;
  // False if some of its code could not be read.
  bool complete = true;
};

// The names of a program's two cases.
inline constexpr const char* gpu_time_case = "GPU time";
inline constexpr const char* wall_time_case = "wall time";

// A call that a program made to cuDNN or cuBLAS.
struct ProgramCall {
  // Equal for the same work in another cell, whichever algorithm ran there.
  std::string problem;
  // Its part of the program's GPU time. 0 if the replay ran kernels that the program did not.
  double microseconds = 0;
  // With the program's own algorithm. Its weight is the number of calls that were logged.
  CaseResult replay;
};

// What is known of a program beside its two cases.
struct ProgramProfile {
  // From the start of each run.
  std::vector<double> first_kernel_us;
  // The medians. 0 if not measured.
  uint64_t host_memory_bytes = 0;
  uint64_t gpu_memory_bytes = 0;
  std::vector<ProgramCall> calls;
  // The share of the GPU time in kernels whose values were checked; or else why none were.
  std::optional<double> checked_share;
  std::string not_checked;
};

struct GpuRun {
  Gpu gpu;
  // Why this GPU did not time the cell, if it did not; `cases` is then empty.
  std::string not_run_reason;
  // What makes the timings less sure, such as another process on the GPU.
  std::vector<std::string> warnings;
  std::vector<std::string> loaded_libraries;
  std::vector<Startup> startup;
  std::vector<CaseResult> cases;
  std::vector<ModelResult> models;
  std::vector<RelationResult> relations;
  // The whole suite against the baseline: the weighted geometric mean of the cases' ratios.
  std::optional<Comparison> overall;
  // Sub-libraries that cuDNN asked for and the cell does not ship: "libcudnn_heuristic".
  std::vector<std::string> absent_libraries;
  // The lowest and highest SM clock seen while timing; 0 if it could not be read.
  int min_sm_clock_mhz = 0;
  int max_sm_clock_mhz = 0;
  // Samples dropped because the GPU was throttled.
  int throttled_samples = 0;
  // The time that this cell's processes took, all together.
  double seconds = 0;
  // Empty if no case names its kernels, and in older results.
  std::vector<IndexedFile> kernel_index;
  std::optional<ProgramProfile> program;
};

}  // namespace matrix::inline core
