#include "ci/slurm/slurm_run.hpp"

#include <random>

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include "ci/bundle/bundle_writer.hpp"
#include "ci/bundle/shards.hpp"
#include "ci/slurm/slurm_client.hpp"
#include "ci/slurm/slurm_watch.hpp"
#include "core/formats/json.hpp"
#include "core/system/hash.hpp"
#include "core/text/text_file.hpp"
#include "core/text/units.hpp"
#include "matrix/judge/merge.hpp"
#include "matrix/pipeline/timing.hpp"

namespace matrix::ci {
namespace {

constexpr const char* ledger_name = "ledger.json";

fs::path made(const fs::path& folder) {
  fs::create_directories(folder);
  return fs::canonical(folder);
}

SlurmLedger read_ledger(const fs::path& file) {
  if (!fs::exists(file)) return {.finished = true};
  try {
    auto ledger = parse_json_file<SlurmLedger>(read_text(file), ledger_name,
                                               {"a ledger", SlurmLedger().format, "name"});
    if (!ledger.name.starts_with("matrix-") || contains(ledger.name, "/"))
      throw InputError("it names no run");
    return ledger;
  } catch (const InputError& error) {
    throw InputError(
        "{} cannot be resumed: {}; cancel its jobs, which squeue shows as matrix-…, and remove it",
        file.string(), error.what());
  }
}

// A run without cases on each cell of the jobs that were given up, so that no gate takes them for passed.
void record_abandoned(Results& results, const std::vector<SlurmJob>& jobs,
                      const std::map<std::string, Gpu>& class_gpus) {
  const std::vector<CellGroup> groups = baseline_groups(results);
  std::map<unsigned, std::vector<std::vector<CellGroup>>> dealt;
  for (const SlurmJob& job : jobs) {
    if (job.state != JobState::abandoned) continue;
    if (!dealt.contains(job.shards)) dealt[job.shards] = deal_groups(groups, job.shards);
    const auto known = class_gpus.find(job.gpu_class);
    const Gpu gpu = known != class_gpus.end() ? known->second : Gpu{"class " + job.gpu_class};
    for (const CellGroup& group : dealt[job.shards].at(job.shard - 1)) {
      for (const size_t cell : group) results.cells[cell].timings.push_back({gpu, job.ending});
    }
  }
}

Results gather_parts(Results built, const SlurmLedger& ledger, const fs::path& folder) {
  built.created = ledger.created;
  std::vector<Results> runs{std::move(built)};
  std::map<std::string, Gpu> class_gpus;
  for (const SlurmJob& job : ledger.jobs) {
    if (job.state != JobState::done) continue;
    Results& part = runs.emplace_back(read_results(part_file(folder, job)));
    // The nodes' clocks must not decide the order, nor a part's older copy what the matrix now says.
    std::tie(part.created, part.name, part.gates) = std::tie(ledger.created, runs[0].name, runs[0].gates);
    if (!part.cells.empty() && !part.cells[0].timings.empty())
      class_gpus[job.gpu_class] = part.cells[0].timings[0].gpu;
  }
  record_abandoned(runs[0], ledger.jobs, class_gpus);
  return judge::merge_results(std::move(runs));
}

}  // namespace

std::vector<SlurmJob> plan_slurm_jobs(const Results& results, const plan::SlurmSpec& spec) {
  const auto groups = static_cast<unsigned>(baseline_groups(results).size());
  std::vector<SlurmJob> jobs;
  for (const plan::GpuClass& gpu_class : spec.classes) {
    const unsigned shards = gpu_class.jobs == 0 ? groups : std::min(groups, gpu_class.jobs);
    for (unsigned shard = 1; shard <= shards; ++shard) jobs.push_back({gpu_class.name, shard, shards});
  }
  return jobs;
}

SlurmRun::SlurmRun(plan::SlurmSpec spec, const fs::path& output_folder)
    : spec_(std::move(spec)),
      cluster_(chosen_cluster()),
      array_limit_(slurm_array_limit(cluster_)),
      folder_(made(output_folder / "slurm")),
      lock_(folder_ / "lock", O_RDWR | O_CREAT) {
  // Some cluster file systems have no locks, and that must not stop the run.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw EnvironmentError("another matrix run is using {}; wait for it, or name another --out",
                           output_folder.string());
  ledger_ = read_ledger(folder_ / ledger_name);
  if (!ledger_.cluster) ledger_.cluster = cluster_;
}

void SlurmRun::save() {
  std::string text = json_text(as_json(ledger_), -1);
  if (text != saved_) write_file(folder_ / ledger_name, text);
  saved_ = std::move(text);
}

void SlurmRun::start_or_resume(const pipeline::Build& build, const Suite& suite,
                               const workload::BenchOptions& options) {
  const BundleWriter writer(build, suite);
  std::string settings = std::to_string(options.processes);
  for (const plan::GpuClass& each : spec_.classes)
    settings += fmt::format("\n{} {} {}", each.name, each.jobs, shell_join(each.options));
  const std::string fingerprint = sha256(writer.fingerprint() + settings);
  if (!ledger_.finished && ledger_.fingerprint == fingerprint && ledger_.cluster == cluster_) {
    spdlog::info("resuming the Slurm jobs of the run that started at {}", ledger_.created);
  } else {
    if (!ledger_.finished) {
      spdlog::warn(
          "the unfinished run of {} had other cells, other classes or another cluster; cancelling its jobs",
          ledger_.created);
      if (!cancel_queued_jobs(ledger_))
        throw EnvironmentError("the jobs of the unfinished run could not be cancelled");
    }
    std::error_code still_in_use;
    if (!ledger_.name.empty()) fs::remove_all(folder_ / ledger_.name, still_in_use);
    ledger_ = {.name = fmt::format("matrix-{:08x}", std::random_device()()),
               .fingerprint = fingerprint,
               .created = build.results.created,
               .jobs = plan_slurm_jobs(build.results, spec_),
               .cluster = cluster_};
    save();
  }
  const fs::path bundle = folder_ / ledger_.name / "bundle";
  if (!ledger_.jobs.empty() && !fs::exists(bundle)) writer.write(bundle);
}

void SlurmRun::time(pipeline::Build& build, const Suite& suite, const workload::BenchOptions& options) {
  start_or_resume(build, suite, options);
  const fs::path folder = folder_ / ledger_.name;
  watch_jobs(ledger_, {spec_, folder, array_limit_, options.processes, [this] { save(); }});
  build.results = gather_parts(std::move(build.results), ledger_, folder);
  pipeline::mark_not_timed(build.results, "the project has no benchmark");
}

bool SlurmRun::finish() {
  ledger_.finished = true;
  save();
  std::error_code still_in_use;
  fs::remove_all(folder_ / ledger_.name / "bundle", still_in_use);
  const auto lost =
      static_cast<size_t>(std::ranges::count(ledger_.jobs, JobState::abandoned, &SlurmJob::state));
  if (lost > 0)
    spdlog::error("{} gave no results; see {}", count_of(lost, "Slurm job"),
                  (folder_ / ledger_.name / "logs").string());
  return lost == 0;
}

}  // namespace matrix::ci
