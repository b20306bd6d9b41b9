// Tells, from the stack at each launch, which call of cuDNN or cuBLAS a kernel belongs to. It knows their
// functions by their exported names, so it does not see a static copy whose symbols are hidden.
#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <utility>

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/syscall.h>

#include "workload/tracer/call_protocol.hpp"
#include "workload/tracer/cupti_abi.hpp"
#include "workload/tracer/log.hpp"

namespace matrix::tracer {

class LibraryCalls {
 public:
  // Kernels are still reported while the process exits.
  static LibraryCalls& of_process() {
    static auto* const calls = new LibraryCalls;
    return *calls;
  }

  void on_driver_call(uint32_t function, const cupti_abi::CallData& call) {
    if (call.site != cupti_abi::call_entered) return;
    if (std::ranges::count(cupti_abi::graph_launches, function) > 0) {
      std::call_once(saw_graph_, [] { log_line("graph"); });
      return;
    }
    std::array<void*, 128> frames{};
    const auto depth = static_cast<size_t>(::backtrace(frames.data(), frames.size()));
    Callers callers;
    for (size_t i = 0; i < depth; ++i) {
      const std::string_view name = function_at(frames[i]);
      if (!name.empty()) callers = {name, callers.second.empty() ? name : callers.second};
    }
    if (callers.first.empty()) return;
    if (callers.first.starts_with("cudnn") && callers.second.starts_with("cublasLt") &&
        callers.second.ends_with("Matmul")) {
      mark_last_product();
    }
    const std::scoped_lock lock(mutex_);
    launches_[call.correlation] = callers;
  }

  void add(const cupti_abi::KernelRecord& kernel) {
    const std::scoped_lock lock(mutex_);
    if (const auto launch = launches_.extract(kernel.correlation))
      nanoseconds_[launch.mapped()] += kernel.end - kernel.start;
  }

  void write() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [callers, time] : std::exchange(nanoseconds_, {}))
      log_line("call " + std::to_string(time) + " " + std::string(callers.first) + " ", callers.second);
  }

 private:
  // The outermost and the innermost.
  using Callers = std::pair<std::string_view, std::string_view>;

  // Empty if it is not one of theirs. dladdr() goes through all of a library's symbols.
  std::string_view function_at(void* address) {
    std::unique_lock lock(mutex_);
    if (const auto known = functions_.find(address); known != functions_.end()) return known->second;
    // A library's constructor may launch kernels while it holds the loader's lock.
    lock.unlock();
    Dl_info info{};
    const std::string_view name =
        ::dladdr(address, &info) != 0 && info.dli_sname != nullptr ? info.dli_sname : "";
    const auto is_of = [&](std::string_view library) {
      return name.starts_with(library) && name.size() > library.size() && name[library.size()] >= 'A' &&
             name[library.size()] <= 'Z';
    };
    lock.lock();
    return functions_.try_emplace(address, is_of("cudnn") || is_of("cublas") ? name : "").first->second;
  }

  // cuBLASLt has written this thread's call to its log by the time that it launches.
  static void mark_last_product() {
    const char* const named = std::getenv("CUBLASLT_LOG_FILE");
    std::string path = named != nullptr ? named : "";
    const size_t id = path.find("%i");
    if (id == std::string::npos) return;
    const int file = ::open(path.replace(id, 2, std::to_string(::getpid())).c_str(), O_RDWR | O_CLOEXEC);
    if (file < 0) return;
    // With room for what other threads log meanwhile.
    std::string tail(1 << 16, '\0');
    const off_t start = std::max<off_t>(::lseek(file, 0, SEEK_END) - std::ssize(tail), 0);
    tail.resize(std::max<ssize_t>(::pread(file, tail.data(), tail.size(), start), 0));
    const std::string thread = "[cublasLt][" + std::to_string(::syscall(SYS_gettid));
    const size_t line = tail.rfind(thread + "]");
    if (line != std::string::npos &&
        tail.compare(line + thread.size(), product_mark.size(), product_mark) == 0 &&
        ::pwrite(file, nested_product_mark.data(), nested_product_mark.size(),
                 start + static_cast<off_t>(line + thread.size())) < 0) {
      log_line("failed cuBLASLt's log could not be marked");
    }
    ::close(file);
  }

  std::once_flag saw_graph_;
  std::mutex mutex_;
  std::unordered_map<void*, std::string> functions_;
  // By the number that CUPTI gives both a launch and its kernel.
  std::unordered_map<uint32_t, Callers> launches_;
  std::map<Callers, uint64_t> nanoseconds_;
};

}  // namespace matrix::tracer
