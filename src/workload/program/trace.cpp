#include "workload/program/trace.hpp"

#include <algorithm>
#include <atomic>
#include <sstream>

#include <fmt/ranges.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/gpu/library_name.hpp"
#include "core/system/assets.hpp"
#include "core/text/strings.hpp"

namespace matrix::workload {
namespace {

constexpr const char* held_by_profiler = "a profiler holds CUPTI, which serves one client; run without it";

// Under an auditor, glibc takes every library's static thread-local storage from a small reserve. A large one
// would not fit the smallest stacks of threads, so it is only for those that need it, such as TSan.
std::atomic<bool> needs_large_reserve = false;

// A setting of the user's comes later, and so wins.
void put_first(Command& command, const std::string& variable, const std::string& setting) {
  command.environment[variable] = joined({setting, value_for(command, variable)}, ":");
}

// A copy, since a container sees the trace folder, and the loader splits paths at spaces.
fs::path inject(Command& command, const std::string& variable, const fs::path& folder, const char* library) {
  fs::copy_file(asset("tracer") / library, folder / library);
  const std::string others = value_for(command, variable);
  command.environment[variable] = (others.empty() ? "" : others + ":") + (folder / library).string();
  return folder / library;
}

std::string cupti_candidates(const fs::path& first_folder) {
  if (const auto chosen = environment_variable("MATRIX_CUPTI")) return *chosen;
  const fs::path toolkit = environment_variable("CUDA_HOME").value_or("/usr/local/cuda");
  std::vector<std::string> names;
  for (const fs::path& folder :
       {first_folder, toolkit / "lib64", toolkit / "extras/CUPTI/lib64", toolkit / "lib"}) {
    for (const fs::path& file : list_folder(folder)) {
      if (file.filename().string().starts_with("libcupti.so")) names.push_back(file);
    }
  }
  // The loader's own search finds these.
  for (const char* name : {"libcupti.so", "libcupti.so.13", "libcupti.so.12"}) names.emplace_back(name);
  return fmt::to_string(fmt::join(names, ":"));
}

// By symbol, each with the time of its first launch.
using TracedKernels = std::map<std::string, std::pair<uint64_t, KernelTime>>;

void add_launches(std::istringstream& fields, TracedKernels& kernels) {
  uint64_t start = 0;
  double nanoseconds = 0;
  int launches = 0;
  std::string symbol;
  if (!std::getline(fields >> start >> nanoseconds >> launches >> std::ws, symbol)) return;
  auto& [first, kernel] = kernels.try_emplace(symbol, start, KernelTime{}).first->second;
  first = std::min(first, start);
  kernel.launches += launches;
  kernel.microseconds += nanoseconds / 1000;
}

}  // namespace

std::string value_for(const Command& command, const std::string& variable) {
  const auto own = command.environment.find(variable);
  return own != command.environment.end() ? own->second : environment_variable(variable).value_or("");
}

Tracing::Tracing(Command& command, const fs::path& cupti_folder, bool kernels)
    : profiled_(!value_for(command, tracer::injection_variable).empty()) {
  write_file(folder_ / tracer::log_file, "");
  command.environment[tracer::folder_variable] = folder_.path();
  command.ends_descendants = true;
  if (kernels && !profiled_) {
    // ASan refuses to start behind a preloaded library, though this one takes none of its functions.
    put_first(command, "ASAN_OPTIONS", "verify_asan_link_order=0");
    command.environment[tracer::injection_variable] =
        inject(command, "LD_PRELOAD", folder(), tracer::tracer_library);
    command.environment[tracer::cupti_variable] = cupti_candidates(cupti_folder);
  }
  start_ = std::chrono::system_clock::now();
}

void Tracing::watch_loader(Command& command, const Replacements& replacements,
                           const std::vector<Swap>& swaps) const {
  std::string pairs;
  for (const auto& [from, to] : replacements) pairs += from.string() + '\0' + to.string() + '\0';
  write_file(folder_ / tracer::replacements_file, pairs);
  std::string triples;
  for (const auto& [stem, major, file] : swaps) triples += stem + '\0' + major + '\0' + file.string() + '\0';
  write_file(folder_ / tracer::swaps_file, triples);
  inject(command, "LD_AUDIT", folder(), "loader_audit.so");
  put_first(command, "GLIBC_TUNABLES",
            fmt::format("glibc.rtld.optional_static_tls={}", needs_large_reserve ? 1'500'000 : 6'000));
}

bool Tracing::should_run_again(const ProcessResult& result) {
  return !result.ok() && contains(result.errors, "static TLS block") && !needs_large_reserve.exchange(true);
}

void Tracing::set_window(const tracer::TimeWindow& window) const {
  write_file(folder_ / tracer::window_file, {reinterpret_cast<const char*>(&window), sizeof window});
}

bool Tracing::is_whole() const {
  const std::vector<std::string> lines = split(read_file(folder_ / tracer::log_file), '\n');
  return std::ranges::count(lines, "ended") >= std::ranges::count(lines, "began");
}

Trace Tracing::read() const {
  Trace trace{.problem = profiled_ ? held_by_profiler : ""};
  TracedKernels kernels;
  std::map<std::string, size_t> counts;
  for (const std::string& line : split(read_file(folder_ / tracer::log_file), '\n')) {
    std::istringstream fields(line);
    std::string word;
    fields >> word;
    ++counts[word];
    const std::string rest = line.substr(std::min(line.size(), word.size() + 1));
    const uint64_t number = std::strtoull(rest.c_str(), nullptr, 10);
    if (word == "kernel") add_launches(fields, kernels);
    if (word == "opened") trace.opened.insert(rest);
    if (word == "hidden") trace.hidden.insert(plain_stem(rest));
    if (word == "cubin") trace.cubins.insert(number);
    if (word == "host-memory") trace.host_memory_bytes = std::max(trace.host_memory_bytes, number);
    if (word == "gpu-memory") trace.gpu_memory_bytes = std::max(trace.gpu_memory_bytes, number);
    if (word == "failed" && trace.problem.empty()) trace.problem = rest;
  }
  std::multimap<uint64_t, KernelTime> in_order;
  for (auto& [symbol, traced] : kernels) {
    traced.second.name = binary::demangle(symbol);
    if (traced.second.name != symbol) traced.second.symbol = symbol;
    in_order.insert(traced);
  }
  for (auto& [first, kernel] : in_order) {
    if (kernel.launches > 0) trace.kernels.push_back(std::move(kernel));
  }
  const auto started = static_cast<uint64_t>(std::chrono::nanoseconds(start_.time_since_epoch()).count());
  if (const uint64_t first = in_order.empty() ? 0 : in_order.begin()->first;
      first > started && first < UINT64_MAX)
    trace.first_kernel_us = static_cast<double>(first - started) / 1000;

  if (counts["held"] > 0) trace.problem = held_by_profiler;
  if (counts["no-cupti"] > 0)
    trace.problem = "libcupti was not found; install CUPTI, and set MATRIX_CUPTI to its libcupti.so";
  if (!trace.problem.empty()) return trace;
  if (counts["began"] > counts["ended"]) {
    trace.problem = "a process that used the GPU was killed or is still running, so its trace is not whole";
  } else if (trace.kernels.empty()) {
    trace.problem = counts["began"] == 0 ? "no process started CUDA" : "no kernel was launched";
  }
  return trace;
}

}  // namespace matrix::workload
