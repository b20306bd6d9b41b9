#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

// Never goes through a shell.
struct Command {
  std::vector<std::string> arguments;
  // Added to this process's environment. An empty value removes the variable.
  std::map<std::string, std::string> environment;
  std::filesystem::path folder;
  // 0 means no limit.
  double timeout_seconds = 0;
  // Uses this process's terminal and standard streams; nothing is captured.
  bool interactive = false;
  // For clean-up, which must run after Ctrl-C too.
  bool uninterruptible = false;
  // Gets each line of standard output as it arrives.
  std::function<void(std::string_view)> on_line;
  // Each gets its stream block by block. The result then keeps only the end of that stream.
  std::function<void(std::string_view)> on_output;
  std::function<void(std::string_view)> on_errors;
  // Called many times a second while the program runs, with the seconds so far.
  std::function<void(double)> on_wait;
  // The program sees `environment` alone.
  bool clean_environment = false;
  // Whatever the program started is killed when it exits, daemons too.
  bool ends_descendants = false;
  // Asked many times a second. Once it is true the program is killed, which is no failure.
  std::function<bool()> should_stop;
};

struct ProcessResult {
  // 128 + the signal for a process that was killed, as in a shell.
  int status = 0;
  int signal = 0;
  bool timed_out = false;
  std::string output;
  std::string errors;
  bool stopped = false;

  bool ok() const { return (status == 0 || stopped) && !timed_out; }
  // "exited with status 1", "was killed by signal 9 (Killed)" or "ran past its time limit".
  std::string ending() const;
};

// Throws EnvironmentError if the program cannot be started. On a time-out, and on Ctrl-C, which throws
// Interrupted, the program's whole process group is killed.
ProcessResult run_process(const Command& command);

// The standard output of a command that must succeed.
std::string output_of(const Command& command);

std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace matrix::inline core
