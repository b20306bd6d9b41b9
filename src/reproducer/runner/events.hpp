// What the runner reports. Both it and matrix compile this, and field names are JSON keys, in results too.
// Bundles hold runners of earlier releases, so fields may only be added.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace reproducer {

struct KernelTime {
  // Demangled, by matrix: the runner gives only the symbol.
  std::string name;
  int launches = 0;
  double microseconds = 0;
  // The mangled name; empty where it is the same as `name`.
  std::string symbol;
};

// An algorithm that cuDNN ranked higher, and that did not get its workspace.
struct PassedOver {
  std::string algorithm;
  uint64_t workspace_bytes = 0;
  // The case's workspace limit, or the GPU memory that was free.
  uint64_t available_bytes = 0;
};

enum class CaseStatus { ok, unsupported, wrong_values, failed };
constexpr auto enum_names(CaseStatus /*unused*/) {
  return std::array{"ok", "unsupported", "wrong-values", "failed"};
}

struct Outcome {
  size_t index = 0;
  CaseStatus status = CaseStatus::ok;
  std::string reason;
  int choice = 0;
  std::string algorithm;
  uint64_t workspace_bytes = 0;
  std::optional<PassedOver> passed_over;
  // The algorithms that an exhaustive search ran.
  std::map<std::string, double> tried_us;
  std::optional<double> error_share;
  std::optional<double> compile_ms;
  std::vector<KernelTime> kernels;
  std::vector<double> samples_us;
  int throttled_samples = 0;
  int min_clock_mhz = 0;
  int max_clock_mhz = 0;
  // Whether the CPU's launching stayed out of the samples.
  bool gated = false;
  // If so, what a launch took the GPU in that process. matrix fills it in from a later event.
  std::optional<double> launch_us;
  std::vector<std::string> notes;
  // Of the GPU's memory, what was in use while the survey ran the chosen algorithm.
  double gpu_memory_share = 0;
  // All that the case cost this process.
  double seconds = 0;
};

struct Libraries {
  std::vector<std::string> loaded;
  // Loaded from outside the cell's folder.
  std::vector<std::string> foreign;
  // Asked for, and not in the cell's folder.
  std::vector<std::string> absent;
};

struct DeviceState {
  std::string sm;
  int other_processes = 0;
  // Before this process did any work.
  int utilization_percent = 0;
  uint64_t resident_bytes = 0;
};

struct Startup {
  // "lazy" or "eager".
  std::string module_loading;
  double load_ms = 0;
  double first_call_ms = 0;
  uint64_t host_memory_bytes = 0;
  uint64_t gpu_memory_bytes = 0;
};

}  // namespace reproducer
