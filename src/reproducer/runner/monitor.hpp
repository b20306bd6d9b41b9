#pragma once

#include <string>

namespace reproducer {

struct ClockReading {
  int sm_mhz = 0;
  bool throttled = false;
  bool at_top = false;
};

// Reads the GPU's state through NVML, and never changes it. Without NVML every reading is zero.
class Monitor {
 public:
  explicit Monitor(const std::string& pci_bus_id);

  bool available() const { return device_ != nullptr; }
  ClockReading clock() const;
  int processes() const;
  int utilization_percent() const;

 private:
  template <typename... Arguments>
  bool call(const char* function, Arguments... arguments) const;

  void* library_ = nullptr;
  void* device_ = nullptr;
  unsigned max_clock_mhz_ = 0;
};

}  // namespace reproducer
