#pragma once

#include <atomic>
#include <functional>

#include "runner/device.hpp"
#include "runner/monitor.hpp"
#include "runner/protocol.hpp"

namespace reproducer {

struct Launch {
  std::function<void()> enqueue;
  // Whether the stream is held back until all is enqueued. Cleared if the work turns out to wait for the GPU.
  bool gated = true;
  // How long the stream is held at most.
  double hold_seconds = 0.25;
};

// The last run before the samples.
struct WarmUp {
  double microseconds = 0;
  // Whether it is as good as a sample.
  bool counts = false;
};

double median(std::vector<double> values);

class Timer {
 public:
  Timer(cudaStream_t stream, const Monitor& monitor);

  // Brings an idle GPU up to its working clock.
  void wake_gpu();
  // One run from a cold L2 cache, in microseconds. Loading a kernel may wait for the GPU, and so end the
  // hold.
  double time_once(Launch& launch);
  void sample(Launch& launch, const WarmUp& warm_up, Outcome& outcome);
  // Samples of what one of a row of tiny fills takes, which no library has a part in.
  std::vector<double> time_a_launch();

 private:
  std::vector<double> time_each_turn(Launch& launch);
  static void CUDART_CB hold_stream(void* timer);

  cudaStream_t stream_;
  const Monitor& monitor_;
  cudaEvent_t started_ = nullptr;
  cudaEvent_t stopped_ = nullptr;
  size_t flush_bytes_ = 0;
  DeviceMemory flush_;
  std::atomic<double> hold_seconds_ = 0;
  std::atomic<bool> released_ = false;
  std::atomic<bool> gave_up_ = false;
};

}  // namespace reproducer
