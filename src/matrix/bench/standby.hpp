// A runner that is started ahead of its turn. A third of a timing process is starting CUDA and loading
// kernels. That would disturb another's timing, but many processes can do it at once, and then wait.
#pragma once

#include <atomic>
#include <future>

#include "core/formats/json.hpp"
#include "core/system/backend.hpp"
#include "core/system/files.hpp"

namespace matrix::bench {

class Standby {
 public:
  // `job` must name `turn` to the runner, which waits for the lock on that file and then reads its tasks
  // there.
  Standby(const Backend& backend, Job job, fs::path turn);
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;

  // Waits until it has loaded everything. False if it ended instead.
  bool becomes_ready() const;
  ProcessResult take_turn(const Json& job);
  // Lets it end, without waiting for that.
  void dismiss() { lock_.reset(); }

 private:
  fs::path turn_;
  std::atomic<bool> ready_ = false;
  std::future<ProcessResult> result_;
  // Last, so that it is dropped before the result is awaited. The kernel drops it too if matrix is killed.
  std::optional<FileDescriptor> lock_;
};

}  // namespace matrix::bench
