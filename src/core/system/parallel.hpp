#pragma once

#include <cstdint>
#include <functional>

namespace matrix::inline core {

// What this process may use: its affinity mask and its cgroup count, not just the machine.
unsigned usable_cores();
uint64_t usable_memory_bytes();

// Calls body(0) … body(count - 1), in that order of starting, on up to `threads` threads. After an exception
// no further call starts, and the first exception is rethrown once the running calls have ended.
void parallel_for(size_t count, const std::function<void(size_t)>& body, unsigned threads = usable_cores());

}  // namespace matrix::inline core
