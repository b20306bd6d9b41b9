// What matrix and the two libraries that it injects into a user's program agree on.
//
// Each process appends whole lines to the log in the trace folder. A line is a word and its fields:
//   opened PATH                   the loader mapped this file
//   hidden NAME                   the loader was kept from finding this library
//   began                         CUDA started in this process
//   kernel START NANOSECONDS LAUNCHES SYMBOL     START is the first launch's, by the wall clock
//   cubin HASH                    the driver loaded this cubin
//   held | no-cupti | failed TEXT   why kernels were not traced
//   gpu-memory BYTES, host-memory BYTES
//   ended                         nothing is left unwritten
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace matrix::tracer {

inline constexpr const char* folder_variable = "MATRIX_TRACE";
// Names the one library that the driver calls as CUDA starts.
inline constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";
inline constexpr const char* tracer_library = "cuda_tracer.so";
// Where to look for libcupti, in order, with colons between.
inline constexpr const char* cupti_variable = "MATRIX_TRACE_CUPTI";
// In the trace folder: pairs of a real path and its replacement, each ending in a NUL. An empty replacement
// hides the file.
inline constexpr const char* replacements_file = "replacements";
// In the trace folder: triples of a library's stem, its major version and the file to load for it, each
// ending in a NUL. The first that fits counts. A stem may end in `*`, an empty version is any, and an empty
// file hides it.
inline constexpr const char* swaps_file = "swaps";
inline constexpr const char* log_file = "log";
// Set if the trace folder has the file, which matrix writes to while the program runs.
inline constexpr const char* window_variable = "MATRIX_TRACE_WINDOW";
inline constexpr const char* window_file = "window";

// Only kernels that start within it count. In nanoseconds, by the wall clock.
struct TimeWindow {
  static constexpr uint64_t not_yet = UINT64_MAX;

  uint64_t start = 0;
  uint64_t end = not_yet;
};

// A fatbin pads its cubins with zeros, which the driver may or may not count.
inline uint64_t cubin_hash(std::string_view cubin) {
  return std::hash<std::string_view>()(cubin.substr(0, cubin.find_last_not_of('\0') + 1));
}

}  // namespace matrix::tracer
