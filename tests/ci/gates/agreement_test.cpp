// Random builds and limits, put to every policy. They may differ in words, never in the answer.
#include <random>

#include "ci/gates/gates.hpp"
#include "core/text/strings.hpp"
#include "matrix/recommend/recommendation.hpp"
#include "matrix/report/report.hpp"
#include "matrix/search/search_ranking.hpp"
#include "testing/made_up_results.hpp"

namespace matrix::testing {
namespace {

using check::Outcome;

class RandomRun {
 public:
  explicit RandomRun(unsigned seed) : random_(seed) {
    results.cells[0].size->files[0].code = {{"sm_75", "sm_80", "sm_90"}};
    const size_t cases = pick({1U, 2U, 6U});
    const std::string description = pick<std::string>({"", "conv fwd fp16"});
    for (CellResult& each : results.cells) each.timings[0].cases.clear();
    for (size_t i = 0; i < cases; ++i) {
      const double time = pick({0.02, 5.0, 1000.0});
      const CaseResult work{.name = fmt::format("case {}", i),
                            .description = description,
                            .weight = pick({1.0, 3.0}),
                            .status = CaseStatus::ok,
                            .error_share = 0.1};
      results.cells[0].timings[0].cases.push_back(timed(work, time, 0.002, 5));
      if (i > 0 && sometimes()) continue;
      CaseResult& own = cell().timings[0].cases.emplace_back(
          timed(work, time * (sometimes(4) ? pick({0.8, 1.04, 1.08, 1.3, 7.0}) : 1),
                sometimes(8) ? pick({0.02, 0.25}) : 0.002, sometimes() ? 1 : pick({3, 5, 9})));
      if (sometimes())
        own.status = pick({CaseStatus::failed, CaseStatus::unsupported, CaseStatus::wrong_values});
      if (sometimes()) own.samples_us[0] = {0};
    }
    cell().size->shipped_bytes = cell().size->files[0].bytes = pick({50'000'000U, 90'000'000U});
    cell().size->files[0].code =
        !sometimes(6) ? results.cells[0].size->files[0].code
                      : pick<std::vector<std::string>>({{"sm_80", "sm_90"}, {"compute_75"}, {}});
    if (sometimes(8))
      cell().coverage = {.lost = 3, .lost_by_sm = {{pick<std::string>({"sm_75", "sm_80"}), 3}}};
    if (sometimes()) cell().coverage.reset();
    if (sometimes())
      cell().findings = {{.kind = "too-large", .severity = pick({Severity::warning, Severity::error})}};
    limits.slowdown = limits.case_slowdown = pick({0.02, 0.05, 0.5});
    limits.budget_bytes = sometimes(8) ? 60'000'000 : 200'000'000;
    limits.gpus = {{pick<std::string>({"sm_75", "sm_86", "sm_90"})}};
    limits.only = {{"link", {"static"}}};
  }

  CellResult& cell() { return results.cells[1]; }

  Results results = made_up_results();
  recommend::Limits limits;

 private:
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[random_() % choices.size()];
  }

  bool sometimes(unsigned once_in = 25) { return random_() % once_in == 0; }

  CaseResult timed(CaseResult work, double time, double noise, int processes) {
    std::normal_distribution<double> normal(0, noise);
    for (int i = 0; i < processes; ++i) work.samples_us.push_back({time * std::exp(normal(random_))});
    return work;
  }

  std::mt19937 random_;
};

Outcome worst_of(bool over, bool not_known) {
  return over ? Outcome::over : not_known ? Outcome::not_known : Outcome::within;
}

Outcome by_recommendation(const RandomRun& run) {
  const recommend::Recommendation advice = recommend::recommend(run.results, run.limits);
  return worst_of(std::ranges::count(advice.cells.at(0).checks, Outcome::over, &check::Check::outcome) > 0,
                  !advice.ship);
}

Outcome by_gates(RandomRun run, bool against_earlier) {
  run.results.gates = {{.cells = {{{"link", "static"}}},
                        .size_budget = Amount{static_cast<double>(*run.limits.budget_bytes)},
                        .slowdown = Amount{run.limits.slowdown, true},
                        .lost_kernels = run.limits.gpus,
                        .newly_lost_kernels = run.limits.gpus,
                        .wrong_values = true}};
  ci::GateOptions options;
  if (against_earlier) {
    CellResult& before = options.earlier.emplace().emplace_back().cells.emplace_back(run.results.cells[0]);
    before.axes = run.cell().axes;
  }
  const ci::GateReport report = ci::apply_gates(run.results, options);
  return worst_of(std::ranges::count(report.checks, ci::GateOutcome::failed, &ci::GateCheck::outcome) > 0,
                  !report.passed);
}

Outcome by_junit(const RandomRun& run) {
  const std::string xml = report::junit_report(run.results, run.limits);
  return worst_of(contains(xml, "<failure"), contains(xml, "<error") || contains(xml, "<skipped"));
}

TEST(Agreement, TheRecommendationTheGatesAndJunitGiveOneAnswer) {
  std::map<Outcome, int> seen;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const RandomRun run(seed);
    const Outcome outcome = by_recommendation(run);
    ASSERT_EQ(by_gates(run, false), outcome) << seed;
    ASSERT_EQ(by_gates(run, true), outcome) << seed;
    ASSERT_EQ(by_junit(run), outcome) << seed;
    ++seen[outcome];
  }
  for (const Outcome outcome : {Outcome::over, Outcome::not_known, Outcome::within})
    EXPECT_GT(seen[outcome], 60);
}

// The search has a limit for the suite and another for a case, as the recommendation has.
TEST(Agreement, TheSearchAcceptsJustTheTimingsThatTheRecommendationDoes) {
  std::map<search::Standing, int> seen;
  for (unsigned seed = 0; seed < 600; ++seed) {
    RandomRun run(seed);
    run.limits.case_slowdown = seed % 2 == 0 ? 0.25 : run.limits.slowdown;
    const recommend::Assessment assessment = recommend::recommend(run.results, run.limits).cells.at(0);
    const auto has = [&](std::initializer_list<recommend::Obstacle> obstacles) {
      return std::ranges::find_first_of(obstacles, assessment.obstacles) != obstacles.end();
    };
    using enum check::Reason;
    const search::Standing expected = has({wrong_values, broken_cases}) ? search::Standing::broken
                                      : has({too_slow, slow_case})      ? search::Standing::too_slow
                                      : has({noisy})                    ? search::Standing::noisy
                                                                        : search::Standing::meets;
    search::SearchCandidate candidate{"static"};
    search::assess(candidate, search::Evidence::suite, run.cell().timings[0], run.results.cells[0].timings[0],
                   {.max_slowdown = run.limits.slowdown, .max_case_slowdown = run.limits.case_slowdown});
    ASSERT_EQ(candidate.standing, expected) << seed;
    ++seen[expected];
  }
  EXPECT_EQ(seen.size(), 4);
}

}  // namespace
}  // namespace matrix::testing
