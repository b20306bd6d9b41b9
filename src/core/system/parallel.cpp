#include "core/system/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <limits>
#include <mutex>
#include <thread>
#include <vector>

#include <sched.h>

#include "core/system/interrupt.hpp"

namespace matrix::inline core {

unsigned usable_cores() {
  static const unsigned cores = [] {
    unsigned count = std::max(1U, std::thread::hardware_concurrency());
    if (cpu_set_t mask; sched_getaffinity(0, sizeof mask, &mask) == 0) count = CPU_COUNT(&mask);
    uint64_t quota = 0;
    uint64_t period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
      count = static_cast<unsigned>(std::clamp<uint64_t>((quota + period - 1) / period, 1, count));
    }
    return count;
  }();
  return cores;
}

uint64_t usable_memory_bytes() {
  uint64_t bytes = std::numeric_limits<uint64_t>::max();
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (uint64_t kibibytes = 0; word == "MemAvailable:" && meminfo >> kibibytes) bytes = kibibytes * 1024;
  }
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (uint64_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
  }
  return bytes;
}

void parallel_for(size_t count, const std::function<void(size_t)>& body, unsigned threads) {
  std::atomic<size_t> next{0};
  std::mutex failure_mutex;
  std::exception_ptr failure;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        throw_if_interrupted();
        body(index);
      }
    } catch (...) {
      next = count;
      const std::scoped_lock lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    for (size_t i = 1; i < std::min<size_t>(threads, count); ++i) helpers.emplace_back(work);
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace matrix::inline core
