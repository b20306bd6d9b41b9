// For CUDA_INJECTION64_PATH: the driver calls InitializeInjection() in each process that starts CUDA, and
// CUPTI then tells of its kernels and cubins. It is preloaded too, to see a process end by _exit(), as the
// children of Python's multiprocessing do.
//
// It is built without NVIDIA's headers and finds libcupti at run time.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <dlfcn.h>
#include <link.h>
#include <sys/syscall.h>

#include "workload/tracer/cupti_abi.hpp"
#include "workload/tracer/library_calls.hpp"
#include "workload/tracer/log.hpp"

namespace matrix::tracer {
namespace {

// A forked child inherits these, but not the threads or the context that they stand for.
std::atomic<pid_t> measured_process = ::getpid();
std::atomic<pid_t> traced_process = 0;
std::atomic<pid_t> finishing_process = 0;
void* cupti = nullptr;
// What to add to a time of CUPTI's, for the wall clock's.
int64_t clock_shift = 0;

template <typename... Arguments>
int call(void* library, const char* function, Arguments... arguments) {
  const auto address = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library, function));
  return address != nullptr ? address(arguments...) : -1;
}

// Says why, if it fails.
template <typename... Arguments>
bool call_cupti(const char* function, Arguments... arguments) {
  const int status = call(cupti, function, arguments...);
  if (status == 0) return true;
  const char* name = "an error";
  call(cupti, "cuptiGetResultString", status, &name);
  log_line(status == cupti_abi::multiple_subscribers
               ? "held"
               : "failed " + std::string(function) + " returned " + name);
  return false;
}

// Two copies of CUPTI would fight over the driver, so the program's own comes first.
void* loaded_cupti() {
  const char* path = nullptr;
  const auto look = [](dl_phdr_info* object, size_t /*size*/, void* found) {
    const char* const name = std::strrchr(object->dlpi_name, '/');
    if (name == nullptr || !std::string_view(name).starts_with("/libcupti")) return 0;
    *static_cast<const char**>(found) = object->dlpi_name;
    return 1;
  };
  ::dl_iterate_phdr(look, static_cast<void*>(&path));
  return path != nullptr ? ::dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
}

void* open_cupti() {
  void* library = loaded_cupti();
  const char* const listed = std::getenv(cupti_variable);
  for (std::string_view rest = listed != nullptr ? listed : ""; library == nullptr && !rest.empty();) {
    const std::string name(rest.substr(0, rest.find(':')));
    library = ::dlopen(name.c_str(), RTLD_LAZY);
    rest.remove_prefix(std::min(rest.size(), name.size() + 1));
  }
  return library;
}

TimeWindow time_window() {
  TimeWindow window;
  const int file = open_in_trace(window_file, O_RDONLY);
  if (::read(file, &window, sizeof window) != sizeof window) window = {};
  ::close(file);
  return window;
}

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = size_t{4} << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void take_buffer(void* /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/, size_t filled) {
  struct Launches {
    uint64_t first = UINT64_MAX;
    uint64_t nanoseconds = 0;
    uint64_t count = 0;
  };
  std::map<std::string_view, Launches> kernels;
  const TimeWindow window = time_window();
  const auto next = reinterpret_cast<int (*)(uint8_t*, size_t, cupti_abi::KernelRecord**)>(
      ::dlsym(cupti, "cuptiActivityGetNextRecord"));
  for (cupti_abi::KernelRecord* record = nullptr; next(buffer, filled, &record) == 0;) {
    if (record->kind != cupti_abi::concurrent_kernel || record->name == nullptr) continue;
    Launches& launches = kernels[record->name];
    // One that still ran when the program ended has no times.
    const bool timed = record->start != 0 && record->end >= record->start;
    const uint64_t start = timed ? record->start + clock_shift : TimeWindow::not_yet;
    launches.first = std::min(launches.first, start);
    if (start < window.start || start > window.end) continue;
    ++launches.count;
    if (!timed) continue;
    launches.nanoseconds += record->end - record->start;
    LibraryCalls::of_process().add(*record);
  }
  LibraryCalls::of_process().write();
  for (const auto& [name, launches] : kernels) {
    log_line("kernel " + std::to_string(launches.first) + " " + std::to_string(launches.nanoseconds) + " " +
                 std::to_string(launches.count) + " ",
             name);
  }
  std::free(buffer);
}

void on_event(void* /*own*/, int domain, uint32_t event, const void* about) {
  if (domain == cupti_abi::driver_domain)
    return LibraryCalls::of_process().on_driver_call(event, *static_cast<const cupti_abi::CallData*>(about));
  const auto* const data = static_cast<const cupti_abi::ResourceData*>(about);
  if (domain != cupti_abi::resource_domain || event != cupti_abi::module_loaded ||
      data->module->cubin == nullptr)
    return;
  log_line("cubin ", std::to_string(cubin_hash({data->module->cubin, data->module->cubin_bytes})));
}

void finish_tracing() {
  if (pid_t self = ::getpid(); !traced_process.compare_exchange_strong(self, 0)) {
    // The window's thread may be at it, and must not be cut off by the exit.
    while (finishing_process == ::getpid()) std::this_thread::yield();
    return;
  }
  finishing_process = ::getpid();
  size_t unused = 0;
  size_t total = 0;
  void* const driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver != nullptr && call(driver, "cuMemGetInfo_v2", &unused, &total) == 0)
    log_line("gpu-memory ", std::to_string(total - unused));
  if (call_cupti("cuptiActivityFlushAll", cupti_abi::flush_forced)) log_line("ended");
  finishing_process = 0;
}

// Without mapped files, whose share depends on the file system and its cache. getrusage() would count the
// memory of the process that started this one.
[[gnu::destructor]] void note_peak_memory() {
  if (measured_process != ::getpid()) return;
  std::array<char, 4096> status{};
  const int file = ::open("/proc/self/status", O_RDONLY | O_CLOEXEC);
  const bool read = ::read(file, status.data(), status.size() - 1) > 0;
  ::close(file);
  const auto bytes_of = [&](const char* field) {
    const char* const line = std::strstr(status.data(), field);
    return line != nullptr ? std::strtoll(line + std::strlen(field), nullptr, 10) * 1024 : 0;
  };
  if (!read) return;
  std::array<char, 24> bytes{};
  std::snprintf(bytes.data(), bytes.size(), "%lld", std::max(bytes_of("VmHWM:") - bytes_of("RssFile:"), 0LL));
  log_line("host-memory ", bytes.data());
}

// A command that sets the variable itself has the driver call another tool's library in place of this one.
[[gnu::constructor]] void note_other_tool() {
  const char* const tool = std::getenv(injection_variable);
  if (tool != nullptr && !std::string_view(tool).ends_with(tracer_library)) log_line("held");
}

// A line must reach matrix as it is printed, since it marks the window.
[[gnu::constructor]] void flush_each_line() {
  if (std::getenv(window_variable) != nullptr) std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

// matrix kills the program once the window has closed and its trace is whole.
void finish_after_window() {
  using namespace std::chrono_literals;
  while (time_window().end == TimeWindow::not_yet) std::this_thread::sleep_for(20ms);
  // For the last kernels within it to end.
  std::this_thread::sleep_for(200ms);
  note_peak_memory();
  finish_tracing();
}

void start_tracing() {
  measured_process = ::getpid();
  log_line("began");
  cupti = open_cupti();
  if (cupti == nullptr) {
    log_line("no-cupti");
    return;
  }
  void* subscriber = nullptr;
  uint64_t now = 0;
  if (!call_cupti("cuptiSubscribe", &subscriber, on_event, static_cast<void*>(nullptr)) ||
      !call_cupti("cuptiEnableCallback", 1U, subscriber, cupti_abi::resource_domain,
                  cupti_abi::module_loaded) ||
      !call_cupti("cuptiActivityRegisterCallbacks", give_buffer, take_buffer) ||
      !call_cupti("cuptiActivityEnable", cupti_abi::concurrent_kernel) ||
      !call_cupti("cuptiGetTimestamp", &now))
    return;
  if (std::getenv(calls_variable) != nullptr) {
    // An older CUPTI refuses the functions that came after it.
    for (const uint32_t function : cupti_abi::launches)
      call(cupti, "cuptiEnableCallback", 1U, subscriber, cupti_abi::driver_domain, function);
  }
  clock_shift = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count() -
                static_cast<int64_t>(now);
  traced_process = ::getpid();
  std::atexit(finish_tracing);
  if (std::getenv(window_variable) != nullptr) std::thread(finish_after_window).detach();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
extern "C" {

[[gnu::visibility("default")]] int InitializeInjection() {
  static std::once_flag once;
  std::call_once(once, start_tracing);
  return 1;
}

// A profiler within the program, such as PyTorch's, takes the records from here on, and CUPTI would not tell.
[[gnu::visibility("default")]] int cuptiActivityRegisterCallbacks(void* give, void* take) {
  log_line("held");
  void* const library = loaded_cupti();
  return library != nullptr ? call(library, "cuptiActivityRegisterCallbacks", give, take) : -1;
}

[[gnu::visibility("default")]] void _exit(int status) {
  finish_tracing();
  note_peak_memory();
  for (;;) ::syscall(SYS_exit_group, status);
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)

}  // namespace matrix::tracer
