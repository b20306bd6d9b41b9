// A stand-in for CUPTI and the driver, for tests. It is built with CUPTI's real headers, so a tracer that
// disagrees with those reads nonsense.
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <set>
#include <vector>

#include <cupti.h>
#include <dlfcn.h>

namespace {

CUpti_CallbackFunc callback = nullptr;
bool modules_enabled = false;
std::set<CUpti_CallbackId> driver_calls;
bool kernels_enabled = false;
CUpti_BuffersCallbackRequestFunc give = nullptr;
CUpti_BuffersCallbackCompleteFunc take = nullptr;
std::vector<CUpti_ActivityKernel9> launched;

}  // namespace

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* /*handle*/, CUpti_CallbackFunc function, void* /*own*/) {
  callback = function;
  return std::getenv("FAKE_PROFILER") != nullptr ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
                                                 : CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle /*handle*/, CUpti_CallbackDomain domain,
                                CUpti_CallbackId event) {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    driver_calls.insert(event);
    return CUPTI_SUCCESS;
  }
  modules_enabled =
      on == 1 && domain == CUPTI_CB_DOMAIN_RESOURCE && event == CUPTI_CBID_RESOURCE_MODULE_LOADED;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  give = request;
  take = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  kernels_enabled = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* now) {
  *now = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (flag != CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || launched.empty()) return CUPTI_SUCCESS;
  uint8_t* buffer = nullptr;
  size_t size = 0;
  size_t most = 0;
  give(&buffer, &size, &most);
  std::memcpy(buffer, launched.data(), launched.size() * sizeof launched[0]);
  take(nullptr, 0, buffer, size, launched.size() * sizeof launched[0]);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t filled, CUpti_Activity** record) {
  uint8_t* const next =
      *record == nullptr ? buffer : reinterpret_cast<uint8_t*>(*record) + sizeof launched[0];
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return next < buffer + filled ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

namespace {

void start_cuda() {
  if (const char* const tracer = std::getenv("CUDA_INJECTION64_PATH")) {
    if (void* const library = dlopen(tracer, RTLD_NOW))
      reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
  }
}

}  // namespace

// Runs a kernel that needs no code, alone or as a graph.
extern "C" void fake_kernel(const char* kernel, unsigned microseconds, bool graph) {
  start_cuda();
  CUpti_CallbackData call{};
  call.correlationId = launched.size() + 1;
  const auto function =
      graph ? CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch : CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
  for (const auto site : {CUPTI_API_ENTER, CUPTI_API_EXIT}) {
    call.callbackSite = site;
    // NOLINTNEXTLINE(readability-container-contains): the tests compile this as C++17.
    if (driver_calls.count(function) > 0) callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, function, &call);
  }
  CUpti_ActivityKernel9 record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = kernel;
  record.correlationId = call.correlationId;
  cuptiGetTimestamp(&record.start);
  record.end = record.start + 1000 * microseconds;
  if (kernels_enabled) launched.push_back(record);
}

// Runs a kernel of an uncompressed fatbin on an sm_90. False if it has no cubin for that.
extern "C" bool fake_launch(const char* fatbin, const char* kernel, unsigned microseconds) {
  start_cuda();
  const auto field = [](const char* at) { return *reinterpret_cast<const uint32_t*>(at); };
  for (const char* entry = fatbin + 16; entry < fatbin + 16 + field(fatbin + 8);
       entry += field(entry + 4) + field(entry + 8)) {
    if (field(entry + 0x1C) != 90) continue;
    CUpti_ModuleResourceData module{1, field(entry + 8), entry + field(entry + 4)};
    CUpti_ResourceData data{};
    data.resourceDescriptor = &module;
    if (modules_enabled)
      callback(nullptr, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
    fake_kernel(kernel, microseconds, false);
    return true;
  }
  return false;
}
