#include "bench/turns.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "model/samples.hpp"
#include "support/progress.hpp"
#include "support/units.hpp"
#include "support/version.hpp"

namespace matrix::bench {
namespace {

// How far apart processes may lie and still leave an interval that tells 3% from nothing: a share for each
// process after the first, or if that is more, a time for each after the second.
constexpr double spread_share = 0.0035;
constexpr double spread_microseconds = 0.15;
// What one extra process may spend on narrowing such intervals, and what all of a cell's may, with their
// starts. Long cases are steady, and the noisy ones are mostly cheap.
constexpr double extra_process_seconds = 1.5;
constexpr double extra_seconds = 3;
constexpr double start_seconds = 0.4;
// At this many times that spread, a limit of 5% could not be checked, so the cost no longer matters.
constexpr double undecidable_spread = 3;
// Where the typical process is this far from the median, nine would not be enough either.
constexpr double hopeless_scatter = 0.02;

struct Disagreement {
  // As a multiple of what is allowed.
  double spread = 0;
  // The median distance from the median, as a share of it.
  double scatter = 0;
};

Disagreement disagreement_in(const CaseResult& result) {
  std::vector<double> times = process_times(result);
  if (!is_timed(result) || times.size() < 2) return {};
  // More processes are not needed for what the cost of a launch explains.
  if (result.launch_us.size() == times.size()) times = process_times_at(result, median(result.launch_us));
  const auto [least, most] = std::ranges::minmax(times);
  const auto count = static_cast<double>(times.size());
  const double allowed =
      std::max(least * spread_share * (count - 1), spread_microseconds * std::max(count - 2, 1.0));
  const double middle = median(times);
  for (double& time : times) time = std::abs(time / middle - 1);
  return {(most - least) / allowed, median(times)};
}

// The parts whose processes disagree in any cell: all that disagree widely, and the cheapest of the rest,
// which use up `seconds_left`.
std::vector<size_t> worth_another_process(const std::vector<size_t>& parts,
                                          const std::vector<std::unique_ptr<CellTimer>>& timers,
                                          bool gives_up, double& seconds_left) {
  std::vector<size_t> chosen;
  std::multimap<double, size_t> by_cost;
  for (const size_t part : parts) {
    double seconds = 0;
    double spread = 0;
    std::vector<double> scatters;
    for (const auto& timer : timers) {
      seconds += timer->seconds_to_time(part) / static_cast<double>(timers.size());
      for (const CaseResult& result : timer->cases_of(part)) {
        const Disagreement found = disagreement_in(result);
        spread = std::max(spread, found.spread);
        scatters.push_back(found.scatter);
      }
    }
    if (spread <= 1) continue;
    if (spread > undecidable_spread && !(gives_up && median(scatters) > hopeless_scatter)) {
      chosen.push_back(part);
    } else {
      by_cost.emplace(seconds, part);
    }
  }
  const double allowed = std::min(extra_process_seconds, seconds_left - start_seconds);
  double spent = 0;
  for (const auto& [seconds, part] : by_cost) {
    if (spent + seconds > allowed) break;
    spent += seconds;
    chosen.push_back(part);
  }
  seconds_left -= start_seconds + spent;
  std::ranges::sort(chosen);
  return chosen;
}

void measure_each_loading(CellTimer& timer) {
  // A project may have no toolkit of the matrix's.
  const std::string& cuda = timer.cell().cuda_version;
  if (cuda.empty() || Version::of(cuda) >= Version::of("11.7")) timer.measure_startup("LAZY");
  timer.measure_startup("EAGER");
}

std::vector<CellBench> finish_all(const std::vector<std::unique_ptr<CellTimer>>& timers) {
  std::vector<CellBench> results;
  for (const auto& timer : timers) {
    for (CaseResult& result : results.emplace_back(timer->finish()).run.cases) {
      if (!result.samples_us.empty()) result.median_us = median(process_times(result));
    }
  }
  return results;
}

}  // namespace

std::vector<CellBench> take_turns(const std::vector<std::unique_ptr<CellTimer>>& timers, size_t parts,
                                  int startup_rounds, const BenchOptions& options) {
  const int rounds = options.processes + options.extra_processes;
  if (!options.startup) startup_rounds = 0;
  Progress progress("Timing", timers.size() * (rounds + startup_rounds), Progress::Unit::items);
  const auto go_round = [&](int round, const auto& action) {
    // Back and forth, so that no cell is always the later one.
    for (size_t turn = 0; turn < timers.size(); ++turn) {
      action(*timers[round % 2 == 0 ? turn : timers.size() - 1 - turn]);
      progress.advance();
    }
  };
  std::vector<size_t> wanted(parts);
  std::iota(wanted.begin(), wanted.end(), size_t{0});
  int done = 0;
  double seconds_left = extra_seconds;
  // A suite's other cases do not wait for a hopeless one. A project's benchmark is all that there is.
  const bool gives_up = parts > 1;
  try {
    for (; done < rounds; ++done) {
      if (done >= options.processes) wanted = worth_another_process(wanted, timers, gives_up, seconds_left);
      go_round(done, [&](CellTimer& timer) {
        if (!wanted.empty()) timer.time(wanted);
      });
    }
    for (int round = 0; round < startup_rounds; ++round) go_round(round, measure_each_loading);
  } catch (const Interrupted&) {
    if (done == 0) throw;
    std::vector<CellBench> kept = finish_all(timers);
    for (CellBench& cell : kept)
      cell.run.warnings.push_back("the run was interrupted after " + count_of(done, "round") + " of timing");
    throw TimingInterrupted{{}, std::move(kept)};
  }
  return finish_all(timers);
}

}  // namespace matrix::bench
