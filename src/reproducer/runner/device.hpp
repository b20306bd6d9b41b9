#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>

#include <cuda_runtime_api.h>

namespace reproducer {

// Ends a case as `failed`.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Ends a case as `unsupported`.
class Unsupported : public Failure {
 public:
  using Failure::Failure;
};

inline void check(cudaError_t error, const char* doing) {
  if (error != cudaSuccess) throw Failure(std::string(doing) + ": " + cudaGetErrorString(error));
}

struct FreeOnDevice {
  void operator()(void* memory) const { cudaFree(memory); }
};
using DeviceMemory = std::unique_ptr<void, FreeOnDevice>;

// Null if the GPU has no room.
inline DeviceMemory try_to_allocate(size_t bytes) {
  void* memory = nullptr;
  const cudaError_t error = cudaMalloc(&memory, bytes);
  if (error == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(error, "allocating GPU memory");
  return DeviceMemory(memory);
}

struct DeviceBytes {
  size_t free = 0;
  size_t total = 0;
};

inline DeviceBytes device_bytes() {
  DeviceBytes bytes;
  check(cudaMemGetInfo(&bytes.free, &bytes.total), "reading the free GPU memory");
  return bytes;
}

inline DeviceMemory allocate(size_t bytes) {
  DeviceMemory memory = try_to_allocate(bytes);
  if (!memory) {
    throw Failure("out of GPU memory: " + std::to_string(bytes / 1000000) + " MB more are needed, and " +
                  std::to_string(device_bytes().free / 1000000) + " MB are free");
  }
  return memory;
}

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  }

 private:
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace reproducer
