// NVML comes with the driver and its header with only some toolkits, so the few calls are declared here.
#include "runner/monitor.hpp"

#include <array>
#include <cstdint>

#include <dlfcn.h>

namespace reproducer {
namespace {

constexpr int sm_clock = 1;
// Software power cap, hardware slowdown, software and hardware thermal slowdown, and the power brake.
constexpr unsigned long long throttle_reasons = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;
// Under a heavy load a GPU normally sits a little below its top clock, at its power cap.
constexpr double throttled_below = 0.75;

}  // namespace

template <typename... Arguments>
bool Monitor::call(const char* function, Arguments... arguments) const {
  void* address = library_ != nullptr ? dlsym(library_, function) : nullptr;
  return address != nullptr && reinterpret_cast<int (*)(Arguments...)>(address)(arguments...) == 0;
}

Monitor::Monitor(const std::string& pci_bus_id) : library_(dlopen("libnvidia-ml.so.1", RTLD_NOW)) {
  if (call("nvmlInit_v2") && call("nvmlDeviceGetHandleByPciBusId_v2", pci_bus_id.c_str(), &device_)) {
    call("nvmlDeviceGetMaxClockInfo", device_, sm_clock, &max_clock_mhz_);
  } else {
    device_ = nullptr;
  }
}

ClockReading Monitor::clock() const {
  unsigned mhz = 0;
  if (!available() || !call("nvmlDeviceGetClockInfo", device_, sm_clock, &mhz)) return {};
  unsigned long long reasons = 0;
  if (mhz < throttled_below * max_clock_mhz_)
    call("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &reasons);
  return {static_cast<int>(mhz), (reasons & throttle_reasons) != 0, mhz == max_clock_mhz_};
}

int Monitor::processes() const {
  // Room for 256 records of any version of nvmlProcessInfo_t; only their number matters.
  std::array<uint64_t, 1024> records{};
  for (const char* function :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses"}) {
    unsigned count = 256;
    if (available() && call(function, device_, &count, records.data())) return static_cast<int>(count);
  }
  return 0;
}

int Monitor::utilization_percent() const {
  std::array<unsigned, 2> gpu_and_memory{};
  if (available()) call("nvmlDeviceGetUtilizationRates", device_, gpu_and_memory.data());
  return static_cast<int>(gpu_and_memory[0]);
}

}  // namespace reproducer
