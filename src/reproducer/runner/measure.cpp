#include "runner/measure.hpp"

#include <algorithm>

#include "runner/workload.hpp"

namespace reproducer {
namespace {

// So that two cells do not part over a tie, a later candidate must win clearly, and the one that another
// cell chose starts ahead.
constexpr double clear_win = 0.98;
constexpr double head_start = 0.93;
constexpr double contender = 1.2;
// A link can only lose kernels, so what was this much slower with all of them cannot win.
constexpr double hopeless = 2;
// Beside a run this long, the launch and the first run's costs are too small to matter.
constexpr double long_run_us = 10'000;
// What a first run may take longer than a later one, once its kernels are loaded.
constexpr double first_run_allowance_us = 500;
// What the profiler's times of one short run may differ by.
constexpr double kernel_noise_us = 5;
// A shorter run needs a few more before its time is steady.
constexpr double unsettled_us = 1'000;
constexpr double unsettled_with_launches_us = 50'000;
// Kernels are loaded as they are launched. A first run that is all launched within this hold is a fair
// sample.
constexpr double first_hold_seconds = 0.004;

// An RNN launches thousands of small kernels, and what that costs is part of its speed.
Launch launch_of(Workload& workload) {
  return {[&workload] { workload.enqueue(); }, !is_recurrent(workload.problem().op)};
}

// Takes GPU memory until only the task's `free_memory` is left.
DeviceMemory take_ballast(const Task& task) {
  if (!task.free_memory) return nullptr;
  // The last few pages that the driver calls free cannot always be had.
  constexpr size_t page = 2 << 20;
  for (size_t free = device_bytes().free, spare = 0; free > *task.free_memory + spare + page; spare += page) {
    if (DeviceMemory ballast = try_to_allocate((free - *task.free_memory - spare) / page * page))
      return ballast;
    if (spare > 32 * page) throw Failure("the GPU's memory could not be filled to the case's free_memory");
  }
  return nullptr;
}

// Walks the library's candidates in its own order.
class Chooser {
 public:
  // Without `trial_runs`, the first candidate that fits is taken on trust.
  Chooser(const Task& task, Workload& workload, Timer& timer, bool trial_runs = true)
      : task_(task), workload_(workload), timer_(timer), trial_runs_(trial_runs) {}

  void choose(Outcome& outcome) {
    const bool exhaustive = search_of(task_.problem) == Search::exhaustive;
    const Stopwatch watch;
    for (int index = 0; more_; ++index) {
      if (best_ && watch.seconds() > task_.time_limit_seconds / 2) {
        outcome.notes.push_back("the search stopped at half the time limit, after " + std::to_string(index) +
                                " candidates");
        break;
      }
      if (!try_to_run(index)) continue;
      if (exhaustive) outcome.tried_us[last_.name] = time_candidate();
      const double time =
          exhaustive ? outcome.tried_us[last_.name] * (last_.name == task_.preferred ? head_start : 1) : 0;
      if (best_ && time > clear_win * *best_) continue;
      best_ = time;
      outcome.choice = last_.key;
      outcome.passed_over = passed_over_;
      if (!exhaustive) break;
    }
    if (!best_) explain_no_choice(outcome);
    if (!exhaustive && !failure_.empty()) outcome.notes.push_back("an earlier choice failed: " + failure_);
  }

 private:
  bool try_to_run(int index) {
    try {
      const std::optional<Algorithm> algorithm = workload_.choose(index);
      more_ = algorithm.has_value();
      if (!more_ || cannot_win(*algorithm) || !fits(*algorithm)) return false;
      last_ = *algorithm;
      if (trial_runs_) first_run_ = workload_.run();
      return true;
    } catch (const Unsupported& refusal) {
      if (refusal_.empty()) refusal_ = refusal.what();
    } catch (const Failure& failure) {
      // After a fault on the GPU itself nothing else can run.
      check(cudaDeviceSynchronize(), "running on the GPU");
      if (failure_.empty()) failure_ = failure.what();
    }
    return false;
  }

  bool cannot_win(const Algorithm& algorithm) const {
    const auto known = task_.known_us.find(algorithm.name);
    return best_ && known != task_.known_us.end() && known->second > hopeless * *best_;
  }

  bool fits(const Algorithm& algorithm) {
    const bool capped = task_.workspace_limit && algorithm.workspace_bytes > *task_.workspace_limit;
    if (!capped && workload_.allocate_workspace(algorithm.workspace_bytes)) return true;
    if (!passed_over_) {
      passed_over_ = {algorithm.name, algorithm.workspace_bytes,
                      capped ? *task_.workspace_limit : device_bytes().free};
    }
    return false;
  }

  double time_candidate() {
    const bool lost = best_ && first_run_.waited_us > hopeless * *best_ + first_run_allowance_us;
    if (lost || first_run_.waited_us > long_run_us) return first_run_.waited_us;
    // The launch either loaded code, or waited for the GPU and would so outlast a hold on the stream.
    if (first_run_.total_us > long_run_us) {
      if (const double again = workload_.run().total_us; again > long_run_us) return again;
    }
    Launch launch = launch_of(workload_);
    const double first = timer_.time_once(launch);
    if (best_ && first > contender * *best_) return first;
    std::vector<double> times{first};
    while (times.size() < (first < 1000 ? 7 : 3)) times.push_back(timer_.time_once(launch));
    return median(times);
  }

  [[noreturn]] void explain_no_choice(Outcome& outcome) const {
    outcome.passed_over = passed_over_;
    if (passed_over_) {
      throw Failure("no algorithm fits: " + passed_over_->algorithm + " needs " +
                    std::to_string(passed_over_->workspace_bytes) + " bytes of workspace, and " +
                    std::to_string(passed_over_->available_bytes) + " are available");
    }
    if (!failure_.empty()) throw Failure(failure_);
    throw Unsupported(refusal_.empty() ? "cuDNN offers no algorithm for this case" : refusal_);
  }

  const Task& task_;
  Workload& workload_;
  Timer& timer_;
  bool trial_runs_;
  bool more_ = true;
  std::optional<double> best_;
  std::optional<PassedOver> passed_over_;
  // Of the candidate that ran last.
  Algorithm last_;
  RunCost first_run_;
  std::string refusal_, failure_;
};

void settle_on(int choice, Workload& workload, Outcome& outcome) {
  const std::optional<Algorithm> algorithm = workload.recall(choice);
  if (!algorithm) throw Failure("cuDNN no longer offers the algorithm that it chose before");
  outcome.choice = choice;
  outcome.algorithm = algorithm->name;
  outcome.workspace_bytes = algorithm->workspace_bytes;
  if (algorithm->compile_seconds > 0) outcome.compile_ms = algorithm->compile_seconds * 1000;
  if (!workload.allocate_workspace(algorithm->workspace_bytes)) {
    throw Failure("out of GPU memory for the workspace of " + algorithm->name);
  }
}

void run_traced(Workload& workload, Timer& timer, Tracer& tracer, Outcome& outcome) {
  workload.reset_results();
  Launch launch = launch_of(workload);
  launch.gated = false;
  outcome.kernels = tracer.trace([&] { timer.time_once(launch); });
}

// A link can only lose kernels. So if the winner among all of them runs here as it did there, the search is
// over.
bool keeps_winner(const Task& task, Workload& workload, Timer& timer, Tracer& tracer, Outcome& outcome) {
  if (!task.choice) return false;
  try {
    settle_on(*task.choice, workload, outcome);
    if (outcome.algorithm != task.preferred ||
        outcome.workspace_bytes > task.workspace_limit.value_or(outcome.workspace_bytes)) {
      return false;
    }
    run_traced(workload, timer, tracer, outcome);
  } catch (const Failure&) {
    check(cudaDeviceSynchronize(), "running on the GPU");
    return false;
  }
  double spare_us = kernel_noise_us;
  for (const KernelTime& kernel : outcome.kernels) {
    const auto known = task.known_kernels_us.find(kernel.symbol);
    if (known == task.known_kernels_us.end()) return false;
    spare_us += contender * known->second - kernel.microseconds;
  }
  return outcome.kernels.size() == task.known_kernels_us.size() && spare_us > 0;
}

WarmUp warm_up(const Task& task, Launch& launch, Timer& timer) {
  double launching_us = 0;
  const auto enqueue = [&] {
    const Stopwatch watch;
    launch.enqueue();
    launching_us = watch.seconds() * 1e6;
  };
  Launch first{enqueue, task.warm && launch.gated, first_hold_seconds};
  double microseconds = timer.time_once(first);
  if (task.warm && first.gated == launch.gated) return {microseconds, /*counts=*/true};
  const bool unsettled =
      launch.gated ? microseconds - launching_us < unsettled_us : microseconds < unsettled_with_launches_us;
  const Stopwatch watch;
  for (int run = 0; run < 3 && unsettled && watch.seconds() * 1e6 < unsettled_us; ++run)
    microseconds = timer.time_once(launch);
  return {microseconds};
}

}  // namespace

void survey_case(const Task& task, const Instruments& instruments, Tracer& tracer, References& references,
                 Outcome& outcome) {
  Workload workload(instruments.payload, task.problem, instruments.stream, instruments.patterns);
  if (Outcome kept = outcome; keeps_winner(task, workload, instruments.timer, tracer, kept)) {
    outcome = kept;
  } else {
    // The limit decides the algorithm. The profiler must not be starved by it.
    DeviceMemory ballast = take_ballast(task);
    // An RNN has one candidate, and takes long to launch.
    const bool trial_runs = !is_recurrent(task.problem.op) || task.free_memory;
    Chooser(task, workload, instruments.timer, trial_runs).choose(outcome);
    ballast.reset();
    settle_on(outcome.choice, workload, outcome);
    run_traced(workload, instruments.timer, tracer, outcome);
  }
  const DeviceBytes bytes = device_bytes();
  outcome.gpu_memory_share = 1 - static_cast<double>(bytes.free) / static_cast<double>(bytes.total);
  verify(workload, references, outcome);
}

void load_kernels(const Task& task, const Instruments& instruments) {
  // An RNN launches the same kernels in each step.
  Problem few = task.problem;
  few.rnn.sequence = std::min(few.rnn.sequence, 16);
  Workload workload(instruments.payload, few, instruments.stream, instruments.patterns);
  Outcome unused;
  settle_on(task.choice.value_or(0), workload, unused);
  workload.run();
}

void time_case(const Task& task, const Instruments& instruments, Outcome& outcome) {
  if (task.warm && is_recurrent(task.problem.op)) load_kernels(task, instruments);
  Workload workload(instruments.payload, task.problem, instruments.stream, instruments.patterns);
  settle_on(task.choice.value_or(0), workload, outcome);
  Launch launch = launch_of(workload);
  const bool gated = launch.gated;
  instruments.timer.sample(launch, warm_up(task, launch, instruments.timer), outcome);
  outcome.gated = launch.gated;
  if (gated && !launch.gated) {
    outcome.notes.emplace_back("the time includes launch overhead: the call waits for the GPU");
  }
}

void run_case_once(const Task& task, const Instruments& instruments, Outcome& outcome) {
  Workload workload(instruments.payload, task.problem, instruments.stream, instruments.patterns);
  Chooser(task, workload, instruments.timer).choose(outcome);
}

}  // namespace reproducer
