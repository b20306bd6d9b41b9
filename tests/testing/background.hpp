#pragma once

#include <functional>
#include <future>
#include <mutex>

#include "core/system/process.hpp"

namespace matrix::testing {

// Polls, and fails the test if the condition does not come true within two minutes.
void wait_until(const std::function<bool()>& condition);

// A program that runs while the test goes on. It is killed at the end of the scope.
class Background {
 public:
  explicit Background(Command command);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  // Its standard output so far.
  std::vector<std::string> lines() const;
  void signal(int number) const;
  ProcessResult wait();

 private:
  mutable std::mutex mutex_;
  int pid_ = 0;
  std::vector<std::string> lines_;
  std::future<ProcessResult> result_;
};

}  // namespace matrix::testing
