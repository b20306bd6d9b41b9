// runner JOB.json: loads one cell's payload and measures it on the one visible GPU.
#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <future>
#include <mutex>
#include <thread>

#include <dlfcn.h>
#include <unistd.h>

#include "runner/isolation.hpp"
#include "runner/measure.hpp"

namespace reproducer {
namespace {

// Ends the process if a case is still running at its time limit. A GPU call cannot be interrupted otherwise.
class Watchdog {
 public:
  explicit Watchdog(const Task& task) : thread_([this, &task] { watch(task); }) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    {
      const std::lock_guard lock(mutex_);
      done_ = true;
    }
    changed_.notify_one();
    thread_.join();
  }

 private:
  void watch(const Task& task) {
    std::unique_lock lock(mutex_);
    if (changed_.wait_for(lock, std::chrono::duration<double>(task.time_limit_seconds),
                          [&] { return done_; })) {
      return;
    }
    std::array<char, 80> reason{};
    std::snprintf(reason.data(), reason.size(), "ran past its time limit of %g s", task.time_limit_seconds);
    Outcome outcome;
    outcome.index = task.index;
    outcome.status = CaseStatus::failed;
    outcome.reason = reason.data();
    report(outcome);
    std::_Exit(1);
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool done_ = false;
  std::thread thread_;
};

[[noreturn]] void give_up(const char* part, const std::string& reason) {
  report_fatal(part, reason);
  std::_Exit(1);
}

const PayloadTable& load_payload(const std::string& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "matrix_payload") : nullptr;
  if (entry == nullptr) give_up("payload", dlerror());
  return *reinterpret_cast<decltype(&matrix_payload)>(entry)();
}

std::string pci_bus_id() {
  std::array<char, 32> id{};
  check(cudaDeviceGetPCIBusId(id.data(), id.size(), 0), "starting CUDA");
  return id.data();
}

cudaStream_t create_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "starting CUDA");
  return stream;
}

std::string architecture() {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0), "starting CUDA");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0), "starting CUDA");
  return "sm_" + std::to_string(major * 10 + minor);
}

// Reports the outcome. Leaves the process if the GPU is beyond use; matrix starts another for the rest.
void attempt(const Task& task, const std::function<void(Outcome&)>& action) {
  report_begin(task.index);
  Outcome outcome;
  outcome.index = task.index;
  bool usable = false;
  {
    const Watchdog watchdog(task);
    const Stopwatch watch;
    try {
      action(outcome);
    } catch (const std::exception& error) {
      outcome.status =
          dynamic_cast<const Unsupported*>(&error) != nullptr ? CaseStatus::unsupported : CaseStatus::failed;
      outcome.reason = error.what();
    }
    usable = cudaDeviceSynchronize() == cudaSuccess;
    outcome.seconds = watch.seconds();
  }
  report(libraries_so_far());
  report(outcome);
  if (!usable) std::_Exit(1);
}

// The cost of a launch is sampled all along, since a neighbour can disturb any one moment.
void time_cases(const std::vector<Task>& tasks, const Instruments& instruments) {
  constexpr double launch_period_seconds = 0.15;
  std::vector<double> launch_us;
  Stopwatch since_sampled;
  for (const Task& task : tasks) {
    attempt(task, [&](Outcome& outcome) {
      time_case(task, instruments, outcome);
      if (!outcome.gated || (!launch_us.empty() && since_sampled.seconds() < launch_period_seconds)) return;
      for (const double time : instruments.timer.time_a_launch()) launch_us.push_back(time);
      report_launch(median(launch_us));
      since_sampled = {};
    });
  }
}

uint64_t resident_bytes() {
  uint64_t total_pages = 0;
  uint64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

// What fails here ends the process, and matrix times the cell in another.
std::vector<Task> stand_by(const Job& job, const Instruments& instruments) {
  for (const Task& task : job.tasks) {
    const Watchdog watchdog(task);
    load_kernels(task, instruments);
  }
  return await_tasks(job.turn);
}

void run_cases(const Job& job) {
  const Monitor monitor(pci_bus_id());
  const int utilization = monitor.utilization_percent();
  Patterns patterns;
  // Creating the context leaves a core idle.
  auto loading = std::async(std::launch::async, [&]() -> const PayloadTable& {
    const PayloadTable& payload = load_payload(job.payload);
    for (const Task& task : job.tasks) patterns.inputs(task.problem);
    return payload;
  });
  cudaStream_t stream = create_stream();
  Timer timer(stream, monitor);
  const Instruments instruments{loading.get(), stream, timer, patterns};
  const std::vector<Task> tasks = job.turn.empty() ? job.tasks : stand_by(job, instruments);
  if (tasks.empty()) return;
  timer.wake_gpu();
  report(libraries_so_far());
  const auto report_device = [&] {
    report(DeviceState{architecture(), std::max(monitor.processes() - 1, 0), utilization, resident_bytes()});
  };
  report_device();
  if (!monitor.available()) report_warning("NVML is missing, so throttling and other processes go unnoticed");
  if (job.mode == Mode::time) {
    time_cases(tasks, instruments);
  } else {
    References references(tasks, patterns);
    Tracer tracer(job.cupti);
    for (const Task& task : tasks) {
      attempt(task, [&](Outcome& out) { survey_case(task, instruments, tracer, references, out); });
    }
    if (!tracer.problem().empty()) report_warning("kernel names are missing: " + tracer.problem());
  }
  report_device();
}

// What the libraries add to a process that already has its CUDA context, which no build choice changes.
void run_startup(const Job& job) {
  const Monitor monitor(pci_bus_id());
  cudaStream_t stream = create_stream();
  Timer timer(stream, monitor);
  Patterns patterns;
  for (const Task& task : job.tasks) patterns.inputs(task.problem);
  const uint64_t host_before = resident_bytes();
  const uint64_t free_before = device_bytes().free;
  Startup cost;
  const Stopwatch watch;
  const Instruments instruments{load_payload(job.payload), stream, timer, patterns};
  cost.load_ms = watch.seconds() * 1000;
  for (const Task& task : job.tasks)
    attempt(task, [&](Outcome& out) { run_case_once(task, instruments, out); });
  cost.first_call_ms = watch.seconds() * 1000 - cost.load_ms;
  cost.host_memory_bytes = std::max(resident_bytes(), host_before) - host_before;
  cost.gpu_memory_bytes = free_before - std::min<uint64_t>(device_bytes().free, free_before);
  report(cost);
}

}  // namespace
}  // namespace reproducer

int main(int count, char** arguments) {
  using namespace reproducer;
  try {
    if (count != 2) throw std::runtime_error("usage: runner JOB.json");
    const Job job = read_job(arguments[1]);
    confine_libraries_to(job.payload.substr(0, job.payload.rfind('/')));
    (job.mode == Mode::startup ? run_startup : run_cases)(job);
  } catch (const Failure& failure) {
    give_up("device", failure.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
  // Unloading the libraries takes long, and measures nothing.
  std::_Exit(0);
}
