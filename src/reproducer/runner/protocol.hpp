// The runner reads one job file, and prints one line of JSON for each event as it happens, so that matrix
// keeps what was measured before a crash. Its side is src/matrix/bench/runner_process.cpp.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "interface.hpp"
#include "runner/events.hpp"

namespace reproducer {

// survey: choose each case's algorithm, check its values and name its kernels. time: sample the chosen
// algorithms, with no profiler in the process. startup: measure loading and the first calls.
enum class Mode { survey, time, startup };

struct Task {
  // The case's place in the suite.
  int index = 0;
  Problem problem;
  // The key of the candidate that a survey settled on: this cell's, or that of a cell with all kernels.
  std::optional<int> choice;
  // Whether the case is so long that its first run can count.
  bool warm = false;
  // The algorithm that wins a tie in an exhaustive search.
  std::string preferred;
  // What that search found in a cell that has all of the same libraries.
  std::map<std::string, double> known_us;
  // The kernels of its winner, by symbol.
  std::map<std::string, double> known_kernels_us;
  std::optional<uint64_t> workspace_limit;
  std::optional<uint64_t> free_memory;
  double time_limit_seconds = 0;
};

struct Job {
  Mode mode = Mode::survey;
  std::string payload;
  std::string cupti;
  // For a runner that starts ahead of its turn: a file that is locked until then, and then holds the job to
  // time, or nothing. This job's tasks only load the kernels.
  std::string turn;
  std::vector<Task> tasks;
};

Job read_job(const std::string& file);
// Reports that the runner is ready, and waits for its turn. No tasks if it gets none.
std::vector<Task> await_tasks(const std::string& turn);

// Safe to call from any thread.
void report(const Outcome& outcome);
void report(const Libraries& libraries);
void report(const DeviceState& state);
void report(const Startup& cost);
void report_begin(int index);
// What a launch takes the GPU in this process, by all samples so far.
void report_launch(double microseconds);
void report_warning(const std::string& text);
// `part` is "payload" or "device": the one that could not be started.
void report_fatal(const std::string& part, const std::string& reason);

}  // namespace reproducer
