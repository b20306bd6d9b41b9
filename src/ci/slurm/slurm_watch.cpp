// A job is done when its file of results exists, whatever Slurm says, and each shard of each class has just
// one such file, which is replaced whole. So no accounting is needed, and no retry can count twice.
//
// An array's name goes into the ledger before sbatch is called, and jobs are looked up by name. So a run
// that is killed at any point, or whose sbatch gets no answer, leaves enough to find what was submitted.
#include "ci/slurm/slurm_watch.hpp"

#include <chrono>
#include <set>
#include <span>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "ci/slurm/slurm_client.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/progress.hpp"
#include "core/text/units.hpp"

namespace matrix::ci {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double first_pause_seconds = 2;
// For how many of the longest pauses Slurm may stay silent, or refuse a single job.
constexpr double patience = 30;

// The time since it was first read.
class Stopwatch {
 public:
  double seconds() {
    if (!since_) since_ = Clock::now();
    return Seconds(Clock::now() - *since_).count();
  }

 private:
  std::optional<Clock::time_point> since_;
};

std::vector<std::string> queued_arrays(const SlurmLedger& ledger) {
  std::set<std::string> names;
  for (const SlurmJob& job : ledger.jobs) {
    if (job.state == JobState::queued) names.insert(job.array);
  }
  return {names.begin(), names.end()};
}

class Watch {
 public:
  Watch(SlurmLedger& ledger, const WatchSettings& settings)
      : ledger_(ledger),
        settings_(settings),
        spec_(settings.spec),
        cluster_(ledger.cluster.value_or("")),
        progress_("Slurm jobs", ledger.jobs.size(), Progress::Unit::items) {}

  void run() {
    if (ledger_.started == 0) ledger_.started = std::time(nullptr);
    for (double pause = first_pause_seconds;; pause = std::min(pause * 1.5, spec_.poll_seconds)) {
      const bool slurm_answers = look_at_queue();
      if (spec_.deadline_seconds &&
          static_cast<double>(std::time(nullptr) - ledger_.started) > *spec_.deadline_seconds)
        give_up_on_the_rest();
      for (const plan::GpuClass& gpu_class : spec_.classes) {
        if (slurm_answers) submit_waiting(gpu_class);
      }
      settings_.save_ledger();
      show_progress();
      if (count(JobState::waiting) + count(JobState::queued) == 0) return;
      sleep_unless_interrupted(std::min(pause, spec_.poll_seconds));
    }
  }

  // What is done stays done, and the attempts that this cuts short do not count.
  void withdraw() {
    spdlog::warn("cancelling {}", count_of(count(JobState::queued), "Slurm job"));
    if (!cancel_queued_jobs(ledger_)) return;
    for (SlurmJob& job : ledger_.jobs) {
      if (job.state == JobState::queued) take_back(job);
    }
    ledger_.started = 0;
    settings_.save_ledger();
  }

 private:
  // What Slurm has shown of its limits on a class's submissions.
  struct Throttle {
    size_t batch = std::numeric_limits<size_t>::max();
    Stopwatch refused_for;
  };

  size_t count(JobState state) const {
    return static_cast<size_t>(std::ranges::count(ledger_.jobs, state, &SlurmJob::state));
  }

  static void take_back(SlurmJob& job) {
    job.state = JobState::waiting;
    --job.attempts;
  }

  bool look_at_queue() {
    const std::vector<std::string> names = queued_arrays(ledger_);
    SlurmQueue queue;
    try {
      if (!names.empty()) queue = read_queue(cluster_, names);
      silence_ = {};
    } catch (const EnvironmentError& error) {
      if (silence_.seconds() > patience * spec_.poll_seconds)
        throw EnvironmentError("{}\nThe jobs were left as they are; run the same command to resume them",
                               error.what());
      spdlog::warn("Slurm does not answer; trying again: {}", trim(last_lines(error.what(), 1)));
      return false;
    }
    // After the queue, so that a job which ended in between is not taken for one that left nothing. Listing
    // the folder also refreshes what a network file system has cached of it.
    const std::vector<fs::path> parts = list_folder(settings_.folder / "parts");
    state_counts_.clear();
    for (SlurmJob& job : ledger_.jobs) {
      if (job.state == JobState::done) continue;
      const auto entry = queue.find({job.array, job.task});
      if (std::ranges::binary_search(parts, part_file(settings_.folder, job))) {
        job.state = JobState::done;
      } else if (job.state == JobState::queued) {
        follow(job, entry == queue.end() ? nullptr : &entry->second);
      }
    }
    return true;
  }

  void follow(SlurmJob& job, const QueueEntry* entry) {
    if (entry != nullptr && contains(entry->reason, "requeued held") && !entry->ended()) {
      cancel_task(cluster_, *entry);
      end_attempt(job, "could not be launched", true);
    } else if (entry != nullptr && !entry->ended()) {
      const bool has_reason = entry->state == "PENDING" && entry->reason != "None";
      ++state_counts_[lower(entry->state) + (has_reason ? " (" + entry->reason + ")" : "")];
      missing_.erase(&job);
    } else if (entry != nullptr && entry->state != "COMPLETED") {
      const std::string said = entry->state == "FAILED" ? last_log_line(job) : "";
      // More of the same time or memory would end the same way.
      end_attempt(job, "ended as " + entry->state + (said.empty() ? "" : " (" + said + ")"),
                  entry->state != "TIMEOUT" && entry->state != "OUT_OF_MEMORY");
    } else if (missing_[&job].seconds() > 2 * spec_.poll_seconds) {
      // Not at once: a file may be slow to show on another machine, and a job slow to show in the queue.
      end_attempt(job, entry != nullptr ? "completed, but left no results" : "left the queue without results",
                  true);
    }
  }

  fs::path log_of(const SlurmJob& job) const {
    return settings_.folder / "logs" / fmt::format("{}-{}.log", job.array, job.task);
  }

  std::string last_log_line(const SlurmJob& job) const {
    if (!fs::exists(log_of(job))) return "it wrote no log; is --out on a file system that the nodes share?";
    const std::string said(trim(last_lines(read_file(log_of(job)), 1)));
    // Results are shared, so they name no folder of this machine; and Slurm's own last line adds only a time.
    return said.starts_with("slurmstepd") ? "" : replace_all(said, settings_.folder.string() + "/", "");
  }

  void end_attempt(SlurmJob& job, const std::string& how, bool worth_retrying) {
    job.ending = "its Slurm job " + how;
    job.state = worth_retrying && job.attempts <= spec_.retries ? JobState::waiting : JobState::abandoned;
    missing_.erase(&job);
    spdlog::warn(
        "{}, shard {}/{}: {}; {}", job.gpu_class, job.shard, job.shards, job.ending,
        job.state == JobState::waiting ? "trying again" : "giving up; its log is " + log_of(job).string());
    if (job.state == JobState::abandoned && job.attempts > 1)
      job.ending += fmt::format(", on the last of {} attempts", job.attempts);
  }

  void give_up_on_the_rest() {
    cancel_queued_jobs(ledger_);
    for (SlurmJob& job : ledger_.jobs) {
      if (job.state != JobState::waiting && job.state != JobState::queued) continue;
      // While Slurm is silent, nothing else looks for results.
      if (fs::exists(part_file(settings_.folder, job))) {
        job.state = JobState::done;
        continue;
      }
      job.state = JobState::abandoned;
      job.ending = "its Slurm job had not ended by the deadline";
    }
  }

  void submit_waiting(const plan::GpuClass& gpu_class) {
    std::vector<SlurmJob*> waiting;
    size_t queued = 0;
    for (SlurmJob& job : ledger_.jobs) {
      if (job.gpu_class != gpu_class.name) continue;
      if (job.state == JobState::waiting) waiting.push_back(&job);
      if (job.state == JobState::queued) ++queued;
    }
    Throttle& throttle = throttles_[gpu_class.name];
    for (std::span rest(waiting);
         !rest.empty() && (gpu_class.max_queued == 0 || queued < gpu_class.max_queued);) {
      throw_if_interrupted();
      const size_t room = gpu_class.max_queued == 0 ? rest.size() : gpu_class.max_queued - queued;
      const size_t size =
          std::min({rest.size(), room, throttle.batch, std::max<size_t>(settings_.array_limit, 1)});
      const SbatchAnswer answer = submit(gpu_class, rest.first(size));
      if (answer.kind == SbatchAnswer::Kind::submitted) {
        spdlog::info("{}: submitted {} as job {}", gpu_class.name, count_of(size, "shard"), answer.text);
        throttle.refused_for = {};
        queued += size;
        rest = rest.subspan(size);
        continue;
      }
      spdlog::warn("{}: sbatch: {}", gpu_class.name, answer.text);
      if (answer.kind == SbatchAnswer::Kind::unknown) return;
      for (SlurmJob* job : rest.first(size)) take_back(*job);
      ledger_.arrays.pop_back();
      throttle.batch = std::max<size_t>(size / 2, 1);
      // Room comes when one of our own jobs ends, or perhaps when one of the user's others does.
      if (count(JobState::queued) > 0 || size > 1) throttle.refused_for = {};
      if (answer.kind == SbatchAnswer::Kind::later &&
          throttle.refused_for.seconds() < patience * spec_.poll_seconds)
        return;
      for (SlurmJob* job : rest)
        std::tie(job->state, job->ending) =
            std::pair(JobState::abandoned, "Slurm refused its job: " + answer.text);
      return;
    }
  }

  SbatchAnswer submit(const plan::GpuClass& gpu_class, std::span<SlurmJob*> jobs) {
    const std::string name = fmt::format("{}-{}-{}", ledger_.name, gpu_class.name, ledger_.arrays.size() + 1);
    ledger_.arrays.push_back(name);
    std::vector<unsigned> shards;
    for (SlurmJob* job : jobs) {
      job->state = JobState::queued;
      job->array = name;
      job->task = shards.size();
      ++job->attempts;
      shards.push_back(job->shard);
    }
    const fs::path script = settings_.folder / "scripts" / (name + ".sh");
    // Slurm numbers the GPUs in CUDA_VISIBLE_DEVICES by their place on the bus, which is not CUDA's default.
    write_file(script,
               fmt::format("#!/bin/sh\nset -e\nexport CUDA_DEVICE_ORDER=PCI_BUS_ID\ncd {}\nset -- {}\nshift "
                           "\"${{SLURM_ARRAY_TASK_ID:-0}}\"\n"
                           "exec bundle/bin/matrix bench bundle --shard \"$1/{}\" --processes {} --part "
                           "\"parts/{}-$1.json\"\n",
                           shell_quote(settings_.folder.string()), fmt::join(shards, " "), jobs[0]->shards,
                           settings_.processes, gpu_class.name));
    settings_.save_ledger();
    return submit_array(cluster_, {name, settings_.array_limit > 0 ? jobs.size() : 0, gpu_class.options,
                                   settings_.folder, script});
  }

  void show_progress() {
    progress_.set(count(JobState::done) + count(JobState::abandoned));
    std::string line =
        fmt::format("{} of {} done", count(JobState::done), count_of(ledger_.jobs.size(), "Slurm job"));
    for (const auto& [state, jobs] : state_counts_) line += fmt::format(", {} {}", jobs, state);
    if (const size_t lost = count(JobState::abandoned); lost > 0) line += fmt::format(", {} given up", lost);
    if (line != std::exchange(shown_, line)) spdlog::info("{}", line);
  }

  SlurmLedger& ledger_;
  const WatchSettings& settings_;
  const plan::SlurmSpec& spec_;
  std::string cluster_;
  Progress progress_;
  Stopwatch silence_;
  std::map<const SlurmJob*, Stopwatch> missing_;
  std::map<std::string, Throttle> throttles_;
  // "running" or "pending (Resources)", and how many.
  std::map<std::string, size_t> state_counts_;
  std::string shown_;
};

}  // namespace

fs::path part_file(const fs::path& folder, const SlurmJob& job) {
  return folder / "parts" / fmt::format("{}-{}.json", job.gpu_class, job.shard);
}

void watch_jobs(SlurmLedger& ledger, const WatchSettings& settings) {
  fs::create_directories(settings.folder / "logs");
  Watch watch(ledger, settings);
  try {
    watch.run();
  } catch (const Interrupted&) {
    watch.withdraw();
    throw;
  }
}

bool cancel_queued_jobs(const SlurmLedger& ledger) {
  return std::ranges::all_of(queued_arrays(ledger), [&](const std::string& name) {
    return cancel_array(ledger.cluster.value_or(""), name);
  });
}

}  // namespace matrix::ci
