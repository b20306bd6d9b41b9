#include "workload/program/turns.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/results/samples.hpp"
#include "core/system/progress.hpp"
#include "core/text/units.hpp"
#include "core/text/version.hpp"

namespace matrix::workload {
namespace {

// How far apart processes may lie and still leave an interval that tells 3% from nothing: a share for each
// process after the first, or if that is more, a time for each after the second.
constexpr double spread_share = 0.0035;
constexpr double spread_microseconds = 0.15;

struct Patience {
  // What one extra process may spend on narrowing such intervals, and what it is charged for its start.
  double process_seconds;
  double start_seconds;
  // At this many times that spread, a limit of 5% could not be checked, so the cost no longer matters.
  double undecidable_spread;
  bool gives_up;
};
// Long cases are steady, the noisy ones are mostly cheap, and few verdicts change after the fifth process.
constexpr Patience with_suite{0.6, 0.9, 6, true};
// A project's benchmark is all that there is, so nothing else waits for it.
constexpr Patience with_benchmark{1.5, 0.4, 3, false};
// For all of a cell's extra processes. That makes two for a suite.
constexpr double extra_seconds = 3;
constexpr int likely_extra_processes = 2;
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

// The parts whose processes disagree in any cell: all that disagree widely unless they are hopeless, and the
// cheapest of the rest, which use up `seconds_left`.
std::vector<size_t> worth_another_process(const std::vector<size_t>& parts,
                                          const std::vector<std::unique_ptr<CellTimer>>& timers,
                                          const Patience& patience, double& seconds_left) {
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
    if (spread <= patience.undecidable_spread) {
      by_cost.emplace(seconds, part);
    } else if (!patience.gives_up || median(scatters) <= hopeless_scatter) {
      chosen.push_back(part);
    }
  }
  const double allowed = std::min(patience.process_seconds, seconds_left - patience.start_seconds);
  double spent = 0;
  for (const auto& [seconds, part] : by_cost) {
    if (spent + seconds > allowed) break;
    spent += seconds;
    chosen.push_back(part);
  }
  seconds_left -= patience.start_seconds + spent;
  std::ranges::sort(chosen);
  return chosen;
}

// So that no cell is always the later one.
std::vector<size_t> back_and_forth(size_t cells, int rounds) {
  std::vector<size_t> order;
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < cells; ++turn) order.push_back(round % 2 == 0 ? turn : cells - 1 - turn);
  }
  return order;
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
                                  int startup_rounds, const BenchOptions& options, const Foresight& tell) {
  const int rounds = options.processes + options.extra_processes;
  if (!options.startup) startup_rounds = 0;
  Progress progress("Timing", timers.size() * (rounds + startup_rounds), Progress::Unit::items);
  const std::vector<size_t> order = back_and_forth(timers.size(), std::max(rounds, startup_rounds));
  const size_t likely_turns = timers.size() * std::min(rounds, options.processes + likely_extra_processes);
  std::vector<size_t> wanted(parts);
  std::iota(wanted.begin(), wanted.end(), size_t{0});
  int done = 0;
  double seconds_left = extra_seconds;
  const Patience& patience = parts > 1 ? with_suite : with_benchmark;
  try {
    for (; done < rounds; ++done) {
      if (done >= options.processes) wanted = worth_another_process(wanted, timers, patience, seconds_left);
      const size_t end = (done + 1) * timers.size();
      for (size_t turn = end - timers.size(); turn < end; ++turn, progress.advance()) {
        if (wanted.empty()) continue;
        if (tell) tell(std::span(order).first(std::max(end, likely_turns)).subspan(turn));
        timers[order[turn]]->time(wanted);
      }
    }
    if (tell) tell({});
    for (size_t turn = 0; turn < startup_rounds * timers.size(); ++turn, progress.advance())
      measure_each_loading(*timers[order[turn]]);
  } catch (const Interrupted&) {
    if (done == 0) throw;
    std::vector<CellBench> kept = finish_all(timers);
    for (CellBench& cell : kept)
      cell.run.warnings.push_back("the run was interrupted after " + count_of(done, "round") + " of timing");
    throw TimingInterrupted{{}, std::move(kept)};
  }
  return finish_all(timers);
}

}  // namespace matrix::workload
