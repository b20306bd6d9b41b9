#include "ci/bundle/node.hpp"

#include <atomic>

#include <spdlog/spdlog.h>

#include "core/gpu/requirements.hpp"
#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "matrix/judge/merge.hpp"
#include "matrix/pipeline/timing.hpp"

namespace matrix::ci {
namespace {

bool needs_gpu(const Bundle& bundle, size_t cell) {
  if (!bundle.suite().cases.empty() || bundle.results().program) return true;
  const TemporaryFolder scratch;
  const auto benchmark = bundle.restore({cell}, scratch.path()).built.begin()->second.benchmark;
  return benchmark && benchmark->gpu;
}

// With no device, the pipeline does what `run` would: it times on the CPU, or says why it cannot time.
Results time_group(const Bundle& bundle, const CellGroup& group, const workload::GpuDevice* device,
                   const workload::BenchOptions& options) {
  const TemporaryFolder scratch;
  pipeline::Build build = bundle.restore(group, scratch.path());
  if (device == nullptr) {
    pipeline::time_build(build, bundle.suite(), options);
  } else {
    pipeline::time_on(*device, build, bundle.suite(), options);
    pipeline::judge_build(build, bundle.suite());
  }
  return std::move(build.results);
}

std::vector<Results> time_on_every_gpu(const Bundle& bundle, const std::vector<CellGroup>& groups,
                                       const std::vector<workload::GpuDevice>& devices,
                                       const workload::BenchOptions& options) {
  struct ModelQueue {
    std::atomic<size_t> next = 0;
    std::vector<Results> parts;
  };
  std::map<std::string, ModelQueue> queues;
  for (const workload::GpuDevice& device : devices) queues[device.gpu.name].parts.resize(groups.size());
  workload::BenchOptions shared = options;
  shared.gpus = std::min(devices.size(), groups.size() * queues.size());
  const auto work = [&](size_t which) {
    ModelQueue& queue = queues.at(devices[which].gpu.name);
    for (size_t i = queue.next++; i < groups.size(); i = queue.next++)
      queue.parts[i] = time_group(bundle, groups[i], &devices[which], shared);
  };
  parallel_for(devices.size(), work, static_cast<unsigned>(devices.size()));
  std::vector<Results> parts;
  for (auto& [model, queue] : queues) std::ranges::move(queue.parts, std::back_inserter(parts));
  return parts;
}

// A GPU that should have run a cell, and on which CUDA would not start.
std::string device_problem(const Results& results) {
  for (const CellResult& cell : results.cells) {
    for (const GpuRun& run : cell.timings) {
      if (cell.status == CellStatus::ok && !run.not_run_reason.empty() &&
          why_cannot_run(run.gpu, cell.provenance.cuda_version, cell.provenance.cudnn_version).empty()) {
        return run.gpu.name + ": " + run.not_run_reason;
      }
    }
  }
  return "";
}

}  // namespace

NodeRun bench_bundle(const Bundle& bundle, Shard shard, const workload::BenchOptions& options) {
  const std::vector<CellGroup> groups =
      deal_groups(baseline_groups(bundle.results()), shard.count)[shard.index - 1];
  const std::string started = pipeline::utc_now();
  bundle.verify(groups);
  NodeRun node;
  std::vector<Results> parts{bundle.restore({}, {}).results};
  workload::FoundGpus found;
  if (groups.empty()) {
    spdlog::warn("shard {}/{} has no cells to time; a baseline and its cells stay in one shard", shard.index,
                 shard.count);
  } else if (needs_gpu(bundle, groups[0][0])) {
    found = workload::find_gpus();
    node.problem = found.reason;
  }
  if (found.devices.empty()) {
    for (const CellGroup& group : groups) parts.push_back(time_group(bundle, group, nullptr, options));
  } else {
    parts = time_on_every_gpu(bundle, groups, found.devices, options);
  }
  node.results = judge::merge_results(std::move(parts));
  node.results.created = started;
  if (!found.devices.empty()) {
    pipeline::mark_not_timed(node.results, "");
    node.problem = device_problem(node.results);
  }
  return node;
}

Results with_other_shards(const Bundle& bundle, Shard shard, Results timed) {
  std::vector<CellResult> cells = bundle.results().cells;
  const auto shards = deal_groups(baseline_groups(bundle.results()), shard.count);
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < shards.size(); ++i) {
    for (const CellGroup& group : shards[i]) {
      for (const size_t place : group) {
        places[cells[place].id] = place;
        cells[place].not_timed_reason =
            fmt::format("the results of shard {}/{} are not merged in", i + 1, shard.count);
      }
    }
  }
  for (CellResult& cell : timed.cells) {
    const size_t place = places.at(cell.id);
    cells[place] = std::move(cell);
  }
  timed.cells = std::move(cells);
  return timed;
}

}  // namespace matrix::ci
