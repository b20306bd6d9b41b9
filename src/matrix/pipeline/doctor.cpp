#include "matrix/pipeline/doctor.hpp"

#include <unistd.h>

#include "core/gpu/requirements.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"
#include "matrix/builder/backends.hpp"
#include "matrix/builder/build_runner.hpp"
#include "matrix/pipeline/trial_image.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::pipeline {
namespace {

// What matrices/cuda11.yaml takes, and its largest link.
constexpr uint64_t ample_disk = 25'000'000'000;
constexpr uint64_t ample_memory = 2'500'000'000;

Check check_disk(const Store& store) {
  const uint64_t free = fs::space(store.root()).available;
  const std::string found = fmt::format("{} free at {}", format_bytes(free), store.root().string());
  if (access(store.root().c_str(), W_OK) != 0)
    return {"store", Health::limited, store.root().string() + " is read-only",
            "set MATRIX_CACHE to a folder that you can write"};
  if (free >= ample_disk) return {"store", Health::ok, found};
  return {"store", Health::limited, found,
          fmt::format("a large matrix takes {}: run 'matrix gc', or set MATRIX_CACHE to a larger disk",
                      format_bytes(ample_disk))};
}

Check check_memory() {
  const bool ample = usable_memory_bytes() >= ample_memory;
  return {"memory", ample ? Health::ok : Health::limited,
          fmt::format("{}, {}", format_bytes(usable_memory_bytes()), count_of(usable_cores(), "core")),
          ample ? "" : "a static link takes about 2 GB: add memory or swap, or use only link=dynamic"};
}

Check check_engine(std::optional<provision::Engine>& found) {
  try {
    const provision::Engine& engine = found.emplace(provision::find_engine());
    return {"engine", Health::ok,
            fmt::format("{} {}{}", engine.program, engine.version, engine.rootless ? ", rootless" : "")};
  } catch (const plan::Unavailable& error) {
    const bool denied = contains(lower(error.what()), "permission denied");
    return {"engine", Health::limited, error.what(),
            fmt::format("{}; until then cells are built on the host",
                        denied ? "join the group 'docker', or use rootless Docker or Podman"
                               : "install and start Docker or Podman")};
  }
}

Check check_compiler(Store& store, bool builds_in_containers) {
  try {
    const HostBackend host;
    return {"host compiler", Health::ok, builder::BuildRunner(store, host).compiler_version()};
  } catch (const EnvironmentError& error) {
    return {"host compiler", builds_in_containers ? Health::limited : Health::broken, error.what(),
            "install g++, or name one in CXX"};
  }
}

void check_driver(const Gpu& gpu, std::vector<Check>& checks) {
  checks.push_back({"GPU", Health::ok, fmt::format("{} ({}), driver {}", gpu.name, gpu.sm, gpu.driver)});
  for (const std::string cuda : {"11.8", "12.8", "13.0"}) {
    const std::string problem = why_cannot_run(gpu, cuda);
    checks.push_back(problem.empty() ? Check{"CUDA " + cuda, Health::ok, "runs on " + gpu.name}
                                     : Check{"CUDA " + cuda, Health::limited, problem,
                                             "update the driver, or time those cells on another GPU"});
  }
}

// The trials that a run makes. Returns whether cells can be built in containers.
bool check_containers(const provision::Engine& engine, Store& store,
                      const std::vector<workload::GpuDevice>& devices, std::vector<Check>& checks) {
  const auto add = [&](const std::string& name, const std::string& problem, const std::string& found,
                       const std::string& remedy) {
    checks.push_back(problem.empty() ? Check{name, Health::ok, found}
                                     : Check{name, Health::limited, problem, remedy});
    return problem.empty();
  };
  try {
    const TrialImage image(engine);
    const builder::ContainerBackend backend(engine, "that doctor made", image.name(), store.root());
    if (!add("store in containers", backend.why_cannot_build(store), "a container can use it",
             "use an engine on this machine, and set MATRIX_CACHE to a folder that it can mount; until then "
             "cells "
             "are built on the host"))
      return false;
    if (!add("temporary folder in containers", backend.why_cannot_time(""), "a container can use it",
             "set TMPDIR to a folder that the engine can mount, such as one in your home folder; until then "
             "cells "
             "are timed on the host"))
      return true;
    for (const workload::GpuDevice& device : devices) {
      add("GPU in containers", backend.why_cannot_time(device.uuid), "a container sees " + device.gpu.name,
          fmt::format(
              "install the NVIDIA Container Toolkit and run '{}'; until then cells are timed on the host",
              engine.podman ? "nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"
                            : "nvidia-ctk runtime configure --runtime=docker"));
    }
    return true;
  } catch (const EnvironmentError& error) {
    return add("store in containers", fmt::format("not tried: {}", error.what()), "",
               "'matrix fetch' makes the same trial, with the image that cells are built in");
  }
}

void check_sources(const Store& store, provision::NetworkOptions network, plan::Component component,
                   std::vector<Check>& checks) {
  network.refresh = true;
  provision::Catalog catalog(store, network);
  for (const auto source : catalog.registries(component)) {
    const std::string name = fmt::format("{} from {}", plan::title_of(component), name_of(source));
    try {
      // NVIDIA's manifests are fetched one by one, so a single series stands for all.
      const std::string series = source != plan::SourceKind::nvidia   ? ""
                                 : component == plan::Component::cuda ? "11.8"
                                                                      : "8.9.7";
      const auto offers = catalog.offers(source, component, series);
      if (offers.empty()) throw plan::Unavailable("it lists no version");
      checks.push_back(
          {name, Health::ok, fmt::format("{} to {}", offers.back().version, offers.front().version)});
    } catch (const std::exception& error) {
      checks.push_back({name, Health::limited, without_credentials(error.what()),
                        network.offline
                            ? "run 'matrix doctor' without --offline to try it"
                            : "check the proxy and mirror settings, or name your own copy with --source"});
    }
  }
}

}  // namespace

std::vector<Check> check_machine(const provision::NetworkOptions& network) {
  std::optional<Store> store;
  try {
    store.emplace();
  } catch (const EnvironmentError& error) {
    return {{"store", Health::broken, error.what(), "set MATRIX_CACHE to a folder that you can write"}};
  }
  std::optional<provision::Engine> engine;
  std::vector<Check> checks = {check_disk(*store), check_memory(), check_engine(engine)};
  const workload::FoundGpus gpus = workload::find_gpus();
  const std::vector<workload::GpuDevice> models = workload::one_of_each_model(gpus.devices);
  const bool builds_in_containers = engine && check_containers(*engine, *store, models, checks);
  checks.push_back(check_compiler(*store, builds_in_containers));

  if (gpus.devices.empty()) {
    checks.push_back(
        {"GPU", Health::limited, gpus.reason,
         "to time cells, copy a 'matrix bundle' to a machine with a GPU; sizes and coverage need none"});
  }
  for (const auto& device : models) check_driver(device.gpu, checks);
  for (const auto component : {plan::Component::cuda, plan::Component::cudnn})
    check_sources(*store, network, component, checks);
  return checks;
}

}  // namespace matrix::pipeline
