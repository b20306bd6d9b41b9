// One sample is: hold the stream, overwrite the L2 cache, event, the work, event, release the stream. While
// the stream is held the CPU enqueues everything, so the two events see the GPU's time alone and not the cost
// of launching, which for a short kernel is the larger part. A host function does the holding, since the
// runner has no kernels of its own; it gives up after a while, so work that waits for the GPU cannot
// deadlock.
//
// Two things move a short case's time by up to a microsecond, as seen on an H200. One launch in every four,
// counted over the whole process, is slower: time_each_turn() averages that out. And every launch of one
// process may be about 0.14 µs slower than those of the next: time_a_launch() measures that.
#include "runner/timer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

namespace reproducer {
namespace {

constexpr size_t fewest_samples = 3;
constexpr size_t most_samples = 12;
// Beyond this, time is better spent on another process than on more samples in this one.
constexpr double sampling_seconds = 0.004;
// More samples would not move the median of ones that lie this close.
constexpr double agreement = 1.01;
// Runs that take this long together are steady enough, however few they are. The CPU is less steady than the
// GPU.
constexpr double steady_us = 5'000;
constexpr double steady_with_launches_us = 50'000;
// From here on a microsecond is under 1%.
constexpr double short_run_us = 120;
constexpr size_t launch_period = 4;
constexpr size_t least_flush_bytes = 1 << 20;
constexpr double throttled_patience_seconds = 0.5;
constexpr double clock_period_seconds = 0.005;

bool enough(const std::vector<double>& samples, double seconds, const Launch& launch) {
  if (samples.size() < fewest_samples) {
    return std::accumulate(samples.begin(), samples.end(), 0.0) >
           (launch.gated ? steady_us : steady_with_launches_us);
  }
  const auto [least, most] = std::minmax_element(samples.begin(), samples.end());
  return *most < *least * agreement || seconds > sampling_seconds || samples.size() >= most_samples;
}

void note_clock(Outcome& outcome, int mhz) {
  outcome.min_clock_mhz = outcome.min_clock_mhz == 0 ? mhz : std::min(outcome.min_clock_mhz, mhz);
  outcome.max_clock_mhz = std::max(outcome.max_clock_mhz, mhz);
}

}  // namespace

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

Timer::Timer(cudaStream_t stream, const Monitor& monitor) : stream_(stream), monitor_(monitor) {
  check(cudaEventCreate(&started_), "creating an event");
  check(cudaEventCreate(&stopped_), "creating an event");
  int cache_bytes = 0;
  check(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0), "reading the L2 size");
  flush_bytes_ = std::max<size_t>(2 * static_cast<size_t>(cache_bytes), least_flush_bytes);
  flush_ = allocate(flush_bytes_);
}

void Timer::wake_gpu() {
  for (const Stopwatch watch; watch.seconds() < 0.05 && !monitor_.clock().at_top;) {
    check(cudaMemsetAsync(flush_.get(), 0, flush_bytes_, stream_), "waking the GPU");
    check(cudaStreamSynchronize(stream_), "waking the GPU");
  }
}

void CUDART_CB Timer::hold_stream(void* timer) {
  Timer& self = *static_cast<Timer*>(timer);
  for (const Stopwatch watch; !self.released_; std::this_thread::yield()) {
    if (watch.seconds() > self.hold_seconds_) {
      self.gave_up_ = true;
      return;
    }
  }
}

double Timer::time_once(Launch& launch) {
  released_ = gave_up_ = false;
  hold_seconds_ = launch.hold_seconds;
  if (launch.gated) check(cudaLaunchHostFunc(stream_, hold_stream, this), "holding the stream");
  try {
    check(cudaMemsetAsync(flush_.get(), 0, flush_bytes_, stream_), "flushing the L2 cache");
    check(cudaEventRecord(started_, stream_), "recording an event");
    launch.enqueue();
    check(cudaEventRecord(stopped_, stream_), "recording an event");
  } catch (...) {
    released_ = true;
    throw;
  }
  released_ = true;
  check(cudaEventSynchronize(stopped_), "running on the GPU");
  if (gave_up_) launch.gated = false;
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, started_, stopped_), "reading the events");
  return milliseconds * 1000.0;
}

// Each is the mean of four runs that begin at the four turns of the period. However many launches a run has,
// four runs end where they began, and a spare launch then moves the next four on by one.
std::vector<double> Timer::time_each_turn(Launch& launch) {
  std::vector<double> means(launch_period);
  for (size_t turn = 0; turn < launch_period; ++turn) {
    check(cudaMemsetAsync(flush_.get(), 0, least_flush_bytes, stream_), "flushing the L2 cache");
    for (double& mean : means) mean += time_once(launch) / launch_period;
  }
  return means;
}

std::vector<double> Timer::time_a_launch() {
  constexpr int launches = 8;
  Launch fills{[&] {
    for (int i = 0; i < launches; ++i)
      check(cudaMemsetAsync(flush_.get(), 0, 1 << 16, stream_), "timing a launch");
  }};
  fills.enqueue();
  std::vector<double> times = time_each_turn(fills);
  for (double& time : times) time /= launches;
  return times;
}

void Timer::sample(Launch& launch, const WarmUp& warm_up, Outcome& outcome) {
  std::vector<double> throttled;
  ClockReading clock;
  const Stopwatch watch;
  double next_reading = 0;
  const bool is_short = warm_up.microseconds < short_run_us;
  for (bool counts = warm_up.counts; !enough(outcome.samples_us, watch.seconds(), launch); counts = false) {
    const std::vector<double> times =
        is_short ? time_each_turn(launch) : std::vector{counts ? warm_up.microseconds : time_once(launch)};
    if (watch.seconds() >= next_reading) {
      clock = monitor_.clock();
      note_clock(outcome, clock.sm_mhz);
      next_reading = watch.seconds() + clock_period_seconds;
    }
    std::vector<double>& list = clock.throttled ? throttled : outcome.samples_us;
    list.insert(list.end(), times.begin(), times.end());
    if (throttled.size() >= fewest_samples && watch.seconds() > throttled_patience_seconds) break;
  }
  outcome.throttled_samples = static_cast<int>(throttled.size());
  if (!enough(outcome.samples_us, watch.seconds(), launch)) {
    // This GPU is always throttled under this load, so that is its speed.
    outcome.samples_us = throttled;
    outcome.throttled_samples = 0;
    report_warning("the GPU stayed throttled during some cases, so their throttled samples were kept");
  }
  // To the nanosecond: further digits are only the events' single precision, and would fill the results.
  for (double& time : outcome.samples_us) time = std::round(time * 1000) / 1000;
}

}  // namespace reproducer
