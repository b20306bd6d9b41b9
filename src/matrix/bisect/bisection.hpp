// The search for the first bad release, apart from how one is judged. Field names are JSON keys.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/results/timing.hpp"

namespace matrix::bisect {

enum class Fault { failing, wrong, slower };
constexpr auto enum_names(Fault /*unused*/) {
  return std::array{"failing", "wrong", "slower"};
}

enum class Judgement { good, bad, not_judged };
constexpr auto enum_names(Judgement /*unused*/) {
  return std::array{"good", "bad", "not-judged"};
}

struct Trial {
  std::string version;
  Judgement verdict = Judgement::not_judged;
  // What was seen.
  std::string reason;
  // Against the good end, where the fault is one of time.
  std::optional<Comparison> time;
};

struct Bisection {
  int format = 1;
  std::string axis;
  // From the good end to the bad one.
  std::vector<std::string> releases;
  // What the bad end does, and in which case. Absent if the two ends do not differ so.
  std::optional<Fault> fault;
  std::string case_name;
  std::optional<std::string> last_good;
  std::optional<std::string> first_bad;
  // The releases between those two that could not be judged. Any of them may be the first bad one.
  std::vector<std::string> undecided;
  // False if a release was found good after a bad one, or faster after a slower one.
  bool monotonic = true;
  // In the order in which they were tried.
  std::vector<Trial> tried;
  std::vector<std::string> notes;
  // The command that shows the fault again, from within the folder if it names case.yaml.
  std::string repeat;
};

// `tried` must hold the two ends, one good and one bad. With `all`, it judges every release.
void find_first_bad(Bisection& bisection, bool all, const std::function<Trial(const std::string&)>& judge);

}  // namespace matrix::bisect
