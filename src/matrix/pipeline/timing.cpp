#include "matrix/pipeline/timing.hpp"

#include <spdlog/spdlog.h>

#include "check/timing/kernel_index.hpp"
#include "core/gpu/requirements.hpp"
#include "core/results/samples.hpp"
#include "core/text/units.hpp"
#include "matrix/bench/program_cells.hpp"
#include "matrix/bench/project_bench.hpp"

namespace matrix::pipeline {
namespace {

std::string built_for_another_cpu(Cpu cpu) {
  return fmt::format("it is built for {}, and this machine is {}", name_of(cpu), name_of(host_cpu));
}

std::string uuid_of(const std::optional<workload::GpuDevice>& device) {
  return device ? device->uuid : "";
}

// Empty if the backend still starts a program on that GPU. If it does not, no cell is to blame for a failure.
std::string why_backend_stopped(const Backend& backend, const std::optional<workload::GpuDevice>& device) {
  if (backend.image().empty()) return "";
  try {
    const Job job{.command = {.arguments = {"sh", "-c", ":"}, .timeout_seconds = 60}, .gpu = uuid_of(device)};
    if (backend.run(job).ok()) return "";
  } catch (const EnvironmentError& error) {
    spdlog::warn("{}", error.what());
  }
  return "containers stopped working while it was timed";
}

void keep_details(workload::CellBench& bench, CellResult& result, Build& build) {
  if (bench.loaded) result.provenance.loaded = std::move(bench.loaded);
  for (Problem& finding : bench.findings) {
    if (std::ranges::count(result.findings, finding.summary, &Problem::summary) == 0)
      result.findings.push_back(std::move(finding));
  }
  if (!bench.calls.cases.empty()) build.calls[result.id] = std::move(bench.calls);
  if (bench.output.empty()) return;
  build.logs[result.id] += "The end of the program's output:\n" + bench.output + "\n";
  result.provenance.log = "logs/" + result.id + ".log";
}

void record_not_run(CellResult& result, const std::optional<workload::GpuDevice>& device,
                    const std::string& reason) {
  if (device) result.timings.push_back({device->gpu, reason});
  if (!device) result.not_timed_reason = reason;
}

}  // namespace

const Backend& timing_backend(const Backend& built_in, const std::string& gpu,
                              std::vector<std::string>& notices) {
  static const HostBackend host;
  const std::string problem = without_credentials(built_in.why_cannot_time(gpu));
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a build owns its backend.
  if (problem.empty()) return built_in;
  const std::string notice = built_in.is_required() ? "Not timed, since the backend is docker and " + problem
                                                    : "Timed on the host, since " + problem;
  if (std::ranges::count(notices, notice) == 0) spdlog::warn("{}", notices.emplace_back(notice));
  if (built_in.is_required()) throw plan::Unavailable("{}", problem);
  return host;
}

void try_timing(Build& build, const plan::MatrixFile& matrix) {
  if (build.backend->image().empty() || (matrix.project && !matrix.project->benchmark)) return;
  try {
    if (matrix.project && !matrix.project->benchmark->gpu) {
      timing_backend(*build.backend, "", build.results.notices);
    } else {
      for (const auto& device : workload::one_of_each_model(workload::find_gpus().devices))
        timing_backend(*build.backend, device.uuid, build.results.notices);
    }
  } catch (const plan::Unavailable&) {
    spdlog::info("building anyway, for sizes and coverage; --backend auto would time on the host");
  }
}

void mark_not_timed(Results& results, const std::string& reason) {
  for (auto& cell : results.cells) {
    if (cell.status != CellStatus::ok || std::ranges::any_of(cell.timings, has_measurements)) continue;
    cell.not_timed_reason = cell.timings.empty() ? reason : cell.timings.front().not_run_reason;
    if (cell.provenance.cpu) cell.not_timed_reason = built_for_another_cpu(*cell.provenance.cpu);
  }
}

void time_on(const std::optional<workload::GpuDevice>& device, Build& build, const Suite& suite,
             const workload::BenchOptions& options) {
  std::vector<BuiltCell> runnable;
  std::vector<CellResult*> results;
  for (CellResult& result : build.results.cells) {
    if (result.status != CellStatus::ok || !build.built.contains(result.id)) continue;
    if (result.provenance.cpu) {
      result.not_timed_reason = built_for_another_cpu(*result.provenance.cpu);
      continue;
    }
    const BuiltCell& built = build.built.at(result.id);
    const std::string& cuda = built.cuda_version;
    if (auto why = device && !cuda.empty() ? why_cannot_run(device->gpu, cuda, built.cudnn_version) : "";
        !why.empty()) {
      result.timings.push_back({device->gpu, std::move(why)});
      continue;
    }
    runnable.push_back(built);
    results.push_back(&result);
  }
  if (runnable.empty()) return;
  const Backend* backend = build.backend.get();
  const auto succeeded = [](const workload::CellBench& each) { return each.failure.empty(); };
  const auto keep = [&](std::vector<workload::CellBench> benches, const std::string& stopped) {
    for (size_t i = 0; i < benches.size(); ++i) {
      CellResult& result = *results[i];
      if (!succeeded(benches[i]) && (!stopped.empty() || backend != build.backend.get())) {
        // The host may lack what the image has, such as its C library or its Python.
        const std::string reason =
            !stopped.empty()
                ? stopped
                : fmt::format("on the host, {}; it was built in a container, so try --backend host",
                              benches[i].failure);
        spdlog::warn("{} is not timed: {}", result.id, reason);
        record_not_run(result, device, reason);
        continue;
      }
      keep_details(benches[i], result, build);
      if (device || !runnable.front().program) result.timings.push_back(std::move(benches[i].run));
      if (succeeded(benches[i])) continue;
      result.status = CellStatus::failed;
      result.reason = benches[i].failure;
      spdlog::error("{}: {}", result.id, result.reason);
    }
  };
  try {
    backend = &timing_backend(*build.backend, uuid_of(device), build.results.notices);
    auto benches = runnable.front().program ? bench::bench_programs(runnable, device, options)
                   : runnable.front().benchmark
                       ? bench::bench_project(runnable, *backend, device, options)
                       : bench::bench_suite(runnable, suite, *backend, device.value(), options);
    const std::string stopped =
        std::ranges::all_of(benches, succeeded) ? "" : why_backend_stopped(*backend, device);
    keep(std::move(benches), stopped);
  } catch (workload::TimingInterrupted& interrupted) {
    keep(std::move(interrupted.cells), "");
    throw;
  } catch (const EnvironmentError&) {
    std::string reason = backend->why_cannot_time(uuid_of(device));
    if (reason.empty()) reason = why_backend_stopped(*backend, device);
    if (reason.empty()) throw;
    for (CellResult* result : results) record_not_run(*result, device, without_credentials(reason));
  }
}

void judge_build(Build& build, const Suite& suite) {
  check::KernelIndexer indexer(build.results.kernel_lists);
  for (CellResult& cell : build.results.cells) {
    if (const auto built = build.built.find(cell.id); built != build.built.end())
      indexer.add(cell.timings, built->second.shipped);
  }
  judge::judge(build.results, suite);
}

void time_build(Build& build, const Suite& suite, const workload::BenchOptions& options) {
  const auto own = build.built.empty() ? std::nullopt : build.built.begin()->second.benchmark;
  const bool runs_program = build.results.program.has_value();
  if (own && !own->gpu) {
    time_on(std::nullopt, build, suite, options);
  } else if (!own && !runs_program && suite.cases.empty()) {
    mark_not_timed(build.results, "the project has no benchmark");
  } else {
    const workload::FoundGpus found = workload::find_gpus();
    for (const auto& device : workload::one_of_each_model(found.devices))
      time_on(device, build, suite, options);
    if (found.devices.empty() && runs_program) time_on(std::nullopt, build, suite, options);
    mark_not_timed(build.results, found.reason);
  }
  judge_build(build, suite);
}

}  // namespace matrix::pipeline
