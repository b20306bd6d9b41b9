#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/system/process.hpp"

namespace matrix::logs {

struct Capture {
  ProcessResult process;
  // One for each library in each process.
  std::vector<std::filesystem::path> logs;
  // The user ended the program, as one does with a long training run. `process` then tells nothing.
  bool interrupted = false;
};

// The variables that aim the logs of cuDNN and cuBLAS at a folder, and the logs that it then holds.
std::map<std::string, std::string> logging_variables(const std::filesystem::path& folder);
std::vector<std::filesystem::path> logs_in(const std::filesystem::path& folder);

// Runs a program with the logging of cuDNN and cuBLAS on and aimed at `folder`, which must hold no earlier
// log. The program's standard output goes to standard error. It is killed after `time_limit_seconds`, unless
// that is 0. `prepare` may add to the command just before it runs.
Capture capture_logs(const std::vector<std::string>& command, const std::filesystem::path& folder,
                     double time_limit_seconds, const std::function<void(Command&)>& prepare);

}  // namespace matrix::logs
