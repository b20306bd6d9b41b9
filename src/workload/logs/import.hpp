// Reads the logs of cuDNN and cuBLAS, in one pass and in little memory, down to the distinct operations that
// they executed.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "workload/logs/execution.hpp"

namespace matrix::logs {

struct LogPlace {
  // Without its folder.
  std::string file;
  uint64_t line = 0;
};

// "train.log:12".
std::string place_text(const LogPlace& place);

struct LoggedOperation {
  // Its workspace is the largest that any of the calls was given.
  Execution execution;
  uint64_t calls = 0;
  LogPlace first;
  // What the program allowed a cudnnFind…Ex search for this operation to use.
  std::optional<uint64_t> search_workspace;
};

struct Remark {
  std::string reason;
  uint64_t count = 0;
  // The first few.
  std::vector<LogPlace> places;
};

struct ImportedLog {
  // In the order of their first executions.
  std::vector<LoggedOperation> operations;
  // Records that are not in `operations`, and executions that are but cannot be replayed exactly.
  std::vector<Remark> unused;
  std::vector<Remark> inexact;
  // Whether `unused` may hold calls for which is_replayed() is true, such as autotuning trials.
  bool lacks_some_calls = false;
  uint64_t records = 0;
  // "9.19.0" and "NVIDIA H200"; only recent versions log the GPU.
  std::vector<std::string> cudnn_versions;
  std::vector<std::string> gpus;
};

// Whether a suite takes the work of a call to `outer` that launches its kernels in `inner`. Both are
// functions of cuDNN or cuBLAS, and may be the same.
bool is_replayed(std::string_view outer, std::string_view inner);

struct ImportOptions {
  // Counts what looks like an autotuning trial as an execution.
  bool keep_trials = false;
};

struct LogSource {
  std::string name;
  // Hands the content to its argument, block by block.
  std::function<void(const std::function<void(std::string_view)>&)> read;
};

// The file may be compressed, and "-" is standard input.
LogSource log_file(const std::filesystem::path& file);

// Several logs add up. Throws InputError only for a source that cannot be read at all.
ImportedLog import_logs(const std::vector<LogSource>& sources, const ImportOptions& options = {});

}  // namespace matrix::logs
