#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <set>
#include <string_view>

#include "behaviour.hpp"
#include "cuda_runtime_api.h"
#include "runner/tracer.hpp"

namespace {

double clock_microseconds = 0;
size_t used_bytes = 0;
std::map<void*, size_t> allocations;

std::function<void()> hold;
std::set<std::string> loaded;
size_t launches = 0;
std::vector<reproducer::KernelTime> launched;

std::string variable(const char* name, const char* usual) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : usual;
}

void spend(double microseconds) {
  clock_microseconds += microseconds + std::stod(variable("FAKE_LAUNCH_US", "0"));
  if (++launches % 4 == 0) clock_microseconds += std::stod(variable("FAKE_FOURTH_LAUNCH_US", "0"));
}

}  // namespace

void fake_gpu_launch(const char* kernel, double microseconds) {
  // Loading waits for the GPU, and so for a hold on the stream to end.
  if (const double loading = std::stod(variable("FAKE_LOADING_US", "0"));
      loading > 0 && loaded.insert(kernel).second) {
    if (hold) hold();
    clock_microseconds += loading;
  }
  if (const char* log = std::getenv("FAKE_LAUNCH_LOG"))
    std::ofstream(log, std::ios::app) << microseconds << '\n';
  spend(microseconds);
  launched = {{"", 1, microseconds, variable("FAKE_KERNEL_PREFIX", "") + kernel}};
}

reproducer::Tracer::Tracer(const std::string& /*cupti_library*/) {}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the real one is not.
std::vector<reproducer::KernelTime> reproducer::Tracer::trace(const std::function<void()>& work) {
  launched.clear();
  work();
  return launched;
}

// NOLINTBEGIN(readability-identifier-naming, misc-unused-parameters): the signatures are CUDA's.
const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorNoDevice ? "no CUDA-capable device is detected" : "out of memory";
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? 9 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* id, size_t, int) {
  // No real GPU has this address, so a real NVML reads nothing.
  *id = '\0';
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && std::string_view(visible) == "GPU-fake" ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (bytes > fake_gpu::memory_bytes - used_bytes) return cudaErrorMemoryAllocation;
  *memory = std::malloc(bytes);
  used_bytes += allocations[*memory] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  used_bytes -= allocations.at(memory);
  allocations.erase(memory);
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = fake_gpu::memory_bytes;
  *free = *total - used_bytes;
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) {
  std::memset(memory, value, bytes);
  // So that a cache flush inside the timed span would show.
  spend(7);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t rows, cudaMemcpyKind) {
  for (size_t row = 0; row < rows; ++row) {
    std::memcpy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
                width);
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new double;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  *event = clock_microseconds;
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, const double* start, const double* end) {
  *milliseconds = static_cast<float>((*end - *start) / 1000);
  return cudaSuccess;
}

// All work is done when it is enqueued, so there is nothing to wait for or to hold back.
cudaError_t cudaGetLastError() {
  return cudaSuccess;
}
cudaError_t cudaDeviceSynchronize() {
  return cudaSuccess;
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned) {
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return cudaSuccess;
}
cudaError_t cudaLaunchHostFunc(cudaStream_t, void (*function)(void*), void* argument) {
  hold = [=] { function(argument); };
  return cudaSuccess;
}
cudaError_t cudaEventSynchronize(cudaEvent_t) {
  hold = nullptr;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming, misc-unused-parameters)
