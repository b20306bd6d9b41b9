#include "workload/program/gpus.hpp"

#include <algorithm>
#include <cstdlib>
#include <set>

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/gpu/arch.hpp"
#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::workload {
namespace {

struct ListedGpu {
  std::string index;
  GpuDevice whole;
  // A GPU that is split by MIG can be used only through its slices.
  std::vector<GpuDevice> slices;
};

ProcessResult nvidia_smi(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), "nvidia-smi");
  return run_process({.arguments = std::move(arguments), .timeout_seconds = 60});
}

ProcessResult query_gpus() {
  const std::string fields =
      "--query-gpu=index,uuid,name,driver_version,memory.total,clocks.max.sm,clocks.max.memory";
  const std::string format = "--format=csv,noheader,nounits";
  ProcessResult result = nvidia_smi({fields + ",compute_cap", format});
  // Older drivers do not know the last field. The runner then tells the architecture.
  return result.ok() || result.timed_out ? result : nvidia_smi({fields, format});
}

std::vector<ListedGpu> parse_gpus(const std::string& output) {
  std::vector<ListedGpu> gpus;
  for (const std::string& line : split(output, '\n')) {
    std::vector<std::string> fields = split(line, ',');
    for (std::string& field : fields) field = std::string(trim(field));
    if (fields.size() < 7 || !fields[1].starts_with("GPU-")) continue;
    // "[N/A]" gives 0.
    const auto number = [&](size_t index) { return Version::of(fields[index]).part(0); };
    Gpu gpu{.name = fields[2],
            .driver = fields[3],
            .memory_bytes = static_cast<uint64_t>(number(4)) << 20,
            .max_sm_clock_mhz = number(5),
            .max_memory_clock_mhz = number(6)};
    if (fields.size() > 7 && number(7) > 0)
      gpu.sm = Arch{number(7) * 10 + Version::of(fields[7]).part(1)}.name();
    gpus.push_back({fields[0], {fields[1], std::move(gpu)}});
  }
  return gpus;
}

// "GPU 0: NVIDIA A100 (UUID: GPU-…)", then for each slice "  MIG 1g.5gb  Device 0: (UUID: MIG-…)".
void add_slices(const std::string& listing, std::vector<ListedGpu>& gpus) {
  ListedGpu* parent = nullptr;
  for (const std::string& line : split(listing, '\n')) {
    const std::vector<std::string> words = split(trim(line), ' ');
    if (words.size() < 3) continue;
    const std::string uuid = replace_all(words.back(), ")", "");
    for (ListedGpu& gpu : gpus) {
      if (gpu.whole.uuid == uuid) parent = &gpu;
    }
    if (words[0] != "MIG" || parent == nullptr) continue;
    Gpu slice = parent->whole.gpu;
    slice.name += " MIG " + words[1];
    slice.memory_bytes = 0;
    parent->slices.push_back({uuid, std::move(slice)});
  }
}

std::vector<GpuDevice> devices_of(const ListedGpu& gpu) {
  return gpu.slices.empty() ? std::vector{gpu.whole} : gpu.slices;
}

std::vector<GpuDevice> devices_named(const std::string& name, const std::vector<ListedGpu>& gpus) {
  const auto abbreviates = [&](const std::string& uuid) { return name.size() > 4 && uuid.starts_with(name); };
  for (const ListedGpu& gpu : gpus) {
    if (name == gpu.index || abbreviates(gpu.whole.uuid)) return devices_of(gpu);
    for (const GpuDevice& slice : gpu.slices) {
      if (abbreviates(slice.uuid)) return {slice};
    }
  }
  return {};
}

// As in CUDA, the list ends at the first entry that names no GPU.
std::vector<GpuDevice> visible_devices(const std::vector<std::string>& names,
                                       const std::vector<ListedGpu>& gpus) {
  std::vector<GpuDevice> devices;
  for (const std::string& name : names) {
    const std::vector<GpuDevice> named = devices_named(std::string(trim(name)), gpus);
    if (named.empty()) break;
    for (const GpuDevice& device : named) {
      if (std::ranges::count(devices, device.uuid, &GpuDevice::uuid) == 0) devices.push_back(device);
    }
  }
  return devices;
}

// The UUIDs of the GPUs that CUDA shows this process, in its order; nothing if it does not say. This makes no
// context, so it takes no GPU memory.
std::optional<std::vector<std::string>> uuids_from_cuda() {
  // The driver starts threads, so it is never unloaded.
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (driver == nullptr) return std::nullopt;
  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  const auto get_device = reinterpret_cast<int (*)(int*, int)>(dlsym(driver, "cuDeviceGet"));
  const auto get_uuid = reinterpret_cast<int (*)(void*, int)>(dlsym(driver, "cuDeviceGetUuid"));
  if (init == nullptr || get_count == nullptr || get_device == nullptr || get_uuid == nullptr)
    return std::nullopt;
  int count = 0;
  if (init(0) != 0 || get_count(&count) != 0) return std::nullopt;
  std::vector<std::string> uuids;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<unsigned char, 16> bytes{};
    if (get_device(&device, ordinal) != 0 || get_uuid(bytes.data(), device) != 0) return std::nullopt;
    std::string uuid = fmt::format("GPU-{:02x}", fmt::join(bytes, ""));
    for (const size_t dash : {12U, 17U, 22U, 27U}) uuid.insert(dash, "-");
    uuids.push_back(std::move(uuid));
  }
  return uuids;
}

// nvidia-smi numbers GPUs by their place on the bus. CUDA puts the fastest first, by a rule of its own, so
// where the models differ only CUDA can say which GPU a number means.
std::vector<std::string> in_cudas_order(std::vector<std::string> names, const std::vector<ListedGpu>& gpus) {
  const auto is_like_first = [&](const ListedGpu& gpu) {
    return gpu.whole.gpu.name == gpus[0].whole.gpu.name;
  };
  const auto is_number = [&](const std::string& name) {
    return std::ranges::count(gpus, trim(name), &ListedGpu::index) > 0;
  };
  if (environment_variable("CUDA_DEVICE_ORDER") == "PCI_BUS_ID" || std::ranges::all_of(gpus, is_like_first) ||
      std::ranges::none_of(names, is_number))
    return names;
  if (auto uuids = uuids_from_cuda()) return std::move(*uuids);
  spdlog::warn(
      "CUDA does not say how it numbers the GPUs, so nvidia-smi's numbers are used; to be sure, give UUIDs "
      "in "
      "CUDA_VISIBLE_DEVICES");
  return names;
}

}  // namespace

FoundGpus find_gpus() {
  if (!find_program("nvidia-smi")) return {.reason = "no NVIDIA GPU: nvidia-smi is not on the PATH"};
  const ProcessResult answer = query_gpus();
  std::vector<ListedGpu> gpus = parse_gpus(answer.output);
  if (gpus.empty()) {
    const std::vector<std::string> said = split(answer.output + answer.errors, '\n');
    return {.reason =
                fmt::format("no NVIDIA GPU: nvidia-smi {}{}", answer.ok() ? "lists none" : answer.ending(),
                            said.empty() ? "" : ": " + said.front())};
  }
  add_slices(nvidia_smi({"-L"}).output, gpus);
  // Set and empty hides every GPU, so it is not the same as unset.
  const char* const allowed = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<std::string> all;
  for (const ListedGpu& gpu : gpus) all.push_back(gpu.index);
  std::vector<std::string> names = in_cudas_order(allowed != nullptr ? split(allowed, ',') : all, gpus);
  // Beside a GPU that is split by MIG, CUDA lists no other.
  if (allowed == nullptr) names.insert(names.end(), all.begin(), all.end());
  FoundGpus found{visible_devices(names, gpus)};
  if (found.devices.empty() && allowed != nullptr) {
    found.reason = fmt::format("CUDA_VISIBLE_DEVICES='{}' hides every GPU", allowed);
  }
  return found;
}

std::vector<GpuDevice> one_of_each_model(const std::vector<GpuDevice>& devices) {
  std::set<std::string> models;
  std::vector<GpuDevice> first;
  for (const GpuDevice& device : devices) {
    if (models.insert(device.gpu.name).second) first.push_back(device);
  }
  return first;
}

}  // namespace matrix::workload
