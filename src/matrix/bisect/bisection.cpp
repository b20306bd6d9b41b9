#include "matrix/bisect/bisection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "check/limits.hpp"
#include "core/text/units.hpp"

namespace matrix::bisect {
namespace {

// By the place of its release.
std::vector<const Trial*> trials_in_order(const Bisection& bisection) {
  std::vector<const Trial*> trials;
  for (const std::string& release : bisection.releases) {
    const auto found = std::ranges::find(bisection.tried, release, &Trial::version);
    trials.push_back(found != bisection.tried.end() ? &*found : nullptr);
  }
  return trials;
}

// The first bad release, and the last good one before it.
std::pair<size_t, size_t> bounds_in(const std::vector<const Trial*>& trials) {
  size_t good = 0;
  size_t bad = 0;
  for (; trials.at(bad) == nullptr || trials[bad]->verdict != Judgement::bad; ++bad) {
    if (trials[bad] != nullptr && trials[bad]->verdict == Judgement::good) good = bad;
  }
  return {good, bad};
}

std::optional<size_t> next_to_try(const Bisection& bisection, bool all) {
  const std::vector<const Trial*> trials = trials_in_order(bisection);
  const auto [good, bad] = all ? std::pair(size_t{0}, trials.size()) : bounds_in(trials);
  std::optional<size_t> nearest;
  const auto distance = [sum = good + bad](size_t place) {
    return std::max(2 * place, sum) - std::min(2 * place, sum);
  };
  for (size_t place = good + 1; place < bad; ++place) {
    if (trials[place] == nullptr && (!nearest || distance(place) < distance(*nearest))) nearest = place;
  }
  return nearest;
}

void check_order(Bisection& bisection, std::vector<const Trial*> trials) {
  std::erase_if(trials,
                [](const Trial* each) { return each == nullptr || each->verdict == Judgement::not_judged; });
  constexpr double margin = 1 + check::usual_slowdown;
  for (size_t i = 1; i < trials.size(); ++i) {
    const Trial& before = *trials[i - 1];
    const Trial& after = *trials[i];
    const Comparison earlier = before.time.value_or(Comparison());
    const bool recovered = before.verdict == Judgement::bad && after.verdict == Judgement::good;
    if (recovered || (after.time && after.time->high * margin < earlier.low)) {
      bisection.monotonic = false;
      bisection.notes.push_back(
          fmt::format("The results are not monotonic: {} is {} than {}, which comes before it.",
                      after.version, recovered ? "better" : "faster", before.version));
    } else if (after.time && after.version != bisection.first_bad &&
               after.time->low > earlier.high * margin) {
      bisection.notes.push_back(fmt::format("There is more than one change: {} {} than {}.", after.version,
                                            time_phrase(after.time->ratio / earlier.ratio), before.version));
    }
  }
}

}  // namespace

void find_first_bad(Bisection& bisection, bool all, const std::function<Trial(const std::string&)>& judge) {
  while (const auto place = next_to_try(bisection, all))
    bisection.tried.push_back(judge(bisection.releases[*place]));
  const std::vector<const Trial*> trials = trials_in_order(bisection);
  const auto [good, bad] = bounds_in(trials);
  bisection.last_good = bisection.releases[good];
  bisection.first_bad = bisection.releases[bad];
  for (size_t place = good + 1; place < bad; ++place)
    bisection.undecided.push_back(bisection.releases[place]);
  check_order(bisection, trials);
}

}  // namespace matrix::bisect
