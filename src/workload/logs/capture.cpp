#include "workload/logs/capture.hpp"

#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/interrupt.hpp"
#include "core/text/strings.hpp"

namespace matrix::logs {
namespace {

// Standard output is for the suite.
class OutputToErrors {
 public:
  OutputToErrors() : saved_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) {
    std::fflush(stdout);
    ::dup2(STDERR_FILENO, STDOUT_FILENO);
  }
  OutputToErrors(const OutputToErrors&) = delete;
  OutputToErrors& operator=(const OutputToErrors&) = delete;
  ~OutputToErrors() {
    ::dup2(saved_, STDOUT_FILENO);
    ::close(saved_);
  }

 private:
  int saved_;
};

}  // namespace

std::vector<fs::path> logs_in(const fs::path& folder) {
  std::vector<fs::path> logs = list_folder(folder);
  std::erase_if(logs, [](const fs::path& file) {
    return !matches_glob("cudnn-*.log", file.filename()) && !matches_glob("cublas*-*.log", file.filename());
  });
  return logs;
}

// Every process empties the file when it opens it, so each needs its own: %i is its id.
std::map<std::string, std::string> logging_variables(const fs::path& folder) {
  return {{"CUDNN_LOGDEST_DBG", folder / "cudnn-%i.log"},
          {"CUDNN_LOGLEVEL_DBG", "3"},
          {"CUDNN_LOGINFO_DBG", "1"},
          {"CUDNN_LOGWARN_DBG", "1"},
          {"CUDNN_LOGERR_DBG", "1"},
          {"CUBLASLT_LOG_FILE", folder / "cublaslt-%i.log"},
          {"CUBLASLT_LOG_LEVEL", "2"},
          {"CUBLAS_LOGDEST_DBG", folder / "cublas-%i.log"},
          {"CUBLAS_LOGINFO_DBG", "1"}};
}

Capture capture_logs(const std::vector<std::string>& command, const fs::path& folder,
                     double time_limit_seconds, const std::function<void(Command&)>& prepare) {
  // The program may change its folder.
  const fs::path absolute = fs::absolute(folder);
  if (contains(absolute.string(), "%")) {
    throw InputError("{}: cuDNN would read the '%' as a placeholder; choose another folder",
                     absolute.string());
  }
  std::error_code error;
  fs::create_directories(absolute, error);
  if (error || ::access(absolute.c_str(), W_OK) != 0) {
    throw InputError("{} is not a folder that you can write", folder.string());
  }
  if (!logs_in(absolute).empty()) {
    throw InputError("{} holds the logs of an earlier capture; move them, or choose another folder",
                     folder.string());
  }
  Command logged{.arguments = command,
                 .environment = logging_variables(absolute),
                 .timeout_seconds = time_limit_seconds,
                 .interactive = true,
                 .ends_descendants = true};
  prepare(logged);
  const OutputToErrors redirected;
  try {
    return {run_process(logged), logs_in(absolute)};
  } catch (const Interrupted&) {
    resume_after_interrupt();
    return {.logs = logs_in(absolute), .interrupted = true};
  }
}

}  // namespace matrix::logs
