// The little of CUPTI's public interface that the tracer needs. It is the same from CUDA 11.2 to 13.0, and
// tests/package/prune/fake_cupti.cpp checks it against the installed headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace matrix::tracer::cupti_abi {

inline constexpr int multiple_subscribers = 39;
inline constexpr int driver_domain = 1;
inline constexpr int resource_domain = 3;
inline constexpr uint32_t module_loaded = 6;
inline constexpr uint32_t concurrent_kernel = 10;
inline constexpr uint32_t flush_forced = 1;
inline constexpr uint32_t call_entered = 0;
// cuLaunchKernel, cuLaunchCooperativeKernel, cuLaunchKernelEx and cuGraphLaunch, each also for per-thread
// streams.
inline constexpr std::array<uint32_t, 8> launches{307, 442, 477, 478, 652, 653, 514, 515};
inline constexpr std::array<uint32_t, 2> graph_launches{514, 515};

struct KernelRecord {
  uint32_t kind;
  std::array<char, 12> before_start;
  uint64_t start;
  uint64_t end;
  std::array<char, 60> before_correlation;
  uint32_t correlation;
  int64_t grid;
  const char* name;
};

struct CallData {
  uint32_t site;
  std::array<char, 60> before_correlation;
  uint32_t correlation;
};

struct ModuleData {
  uint32_t id;
  size_t cubin_bytes;
  const char* cubin;
};

struct ResourceData {
  void* context;
  void* stream;
  const ModuleData* module;
};

}  // namespace matrix::tracer::cupti_abi
