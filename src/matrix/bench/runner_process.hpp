// Starts one cell's runner and reads what it reports. The runner's side is reproducer/runner/protocol.hpp.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/results/built_cell.hpp"
#include "core/suite/suite.hpp"
#include "core/system/backend.hpp"
#include "core/system/files.hpp"
#include "matrix/bench/library_path.hpp"
#include "matrix/bench/standby.hpp"
#include "reproducer/runner/events.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::bench {

enum class RunnerMode { survey, time, startup };
constexpr auto enum_names(RunnerMode /*unused*/) {
  return std::array{"survey", "time", "startup"};
}

struct RunnerTask {
  // The case's place in the suite.
  size_t index = 0;
  Case work;
  // The key of the candidate that a survey settled on. For a survey, that of a cell with all kernels.
  std::optional<int> choice;
  // For timing: it is so long that its first run can count.
  bool warm = false;
  // For a survey: the algorithm that wins a tie in an exhaustive search.
  std::string preferred;
  // For a survey: what that search found in a cell that has all of the same libraries.
  std::map<std::string, double> known_us;
  // For a survey: the kernels that `choice` ran there, by symbol.
  std::map<std::string, double> known_kernels_us;
};

using CaseOutcome = reproducer::Outcome;

// The most that one process was seen to take.
struct MemoryUse {
  double gpu_share = 0;
  uint64_t host_bytes = 0;
};

struct RunnerReport {
  // One for each task, unless one of the two problems is set.
  std::map<size_t, CaseOutcome> outcomes;
  // CUDA would not start on this GPU.
  std::string device_problem;
  // The runner or the payload would not start.
  std::string cell_problem;
  std::set<std::string> loaded, foreign, absent;
  std::set<std::string> warnings;
  std::string sm;
  int other_processes = 0;
  // Before the first process did any work.
  std::optional<int> utilization_percent;
  std::optional<Startup> startup;
  MemoryUse memory;
  double seconds = 0;
};

class CellRunner {
 public:
  CellRunner(const BuiltCell& cell, const Backend& backend, const workload::GpuDevice& device);

  // A case that ends its process fails alone: another process takes the tasks after it.
  RunnerReport run(RunnerMode mode, std::vector<RunnerTask> tasks, const std::string& module_loading = "");
  void log_calls_into(fs::path folder) { logs_ = std::move(folder); }
  MemoryUse memory_use() const { return memory_; }

  // A cell gets standbys only while it has a plan for them. They run `loaders` to load the kernels.
  struct StandbyPlan {
    std::vector<RunnerTask> loaders;
    // What one turn may take.
    double turn_seconds = 0;
  };
  void plan_standbys(std::optional<StandbyPlan> plan) { plan_ = std::move(plan); }
  bool lacks_standby() const { return plan_ && standbys_.empty(); }
  // One of a group of that many. The next run() takes the oldest.
  void add_standby(size_t group);
  std::list<Standby>& standbys() { return standbys_; }
  // Of all cells, so that they are not taken for someone else's processes.
  void expect_standbys(size_t count) { expected_ = count; }

 private:
  Job job_for(RunnerMode mode, const std::vector<RunnerTask>& tasks, const std::string& module_loading,
              const fs::path& turn = {}) const;

  const BuiltCell& cell_;
  const Backend& backend_;
  const workload::GpuDevice& device_;
  LibraryPath libraries_;
  TemporaryFolder scratch_;
  fs::path logs_;
  MemoryUse memory_;
  std::optional<StandbyPlan> plan_;
  std::list<Standby> standbys_;
  size_t expected_ = 0;
};

}  // namespace matrix::bench
