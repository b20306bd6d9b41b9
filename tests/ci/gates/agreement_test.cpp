// Random builds and limits, put to every policy. They may differ in words, never in the answer.
#include <random>

#include "ci/gates/gates.hpp"
#include "core/binary/kernel_groups.hpp"
#include "core/text/strings.hpp"
#include "matrix/recommend/recommendation.hpp"
#include "matrix/report/report.hpp"
#include "matrix/search/standings.hpp"
#include "package/diff/diff.hpp"
#include "package/made_up_packages.hpp"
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
    const double slowdown = pick({0.02, 0.05, 0.5});
    results.gpus = {pick<std::string>({"sm_75", "sm_86", "sm_90"})};
    goal = {.limits = {.gpus = architectures_named(results.gpus),
                       .slowdown = slowdown,
                       .case_slowdown = slowdown,
                       .size_budget = sometimes(8) ? 60'000'000 : 200'000'000},
            .only = {{"link", {"static"}}}};
  }

  // A second GPU model, on which the cell may be slower.
  void add_t4() {
    for (CellResult& each : results.cells) {
      each.timings.push_back(made_up_run("Tesla T4", &each == &cell() ? pick({100, 110, 200}) : 100));
      each.timings.back().gpu.sm = "sm_75";
    }
  }

  CellResult& cell() { return results.cells[1]; }

  Results results = made_up_results();
  recommend::Goal goal;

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
  const recommend::Recommendation advice = recommend::recommend(run.results, run.goal);
  return worst_of(std::ranges::count(advice.cells.at(0).checks, Outcome::over, &check::Check::outcome) > 0,
                  !advice.ship);
}

Outcome outcome_of(const ci::GateReport& report) {
  return worst_of(std::ranges::count(report.checks, ci::GateOutcome::failed, &ci::GateCheck::verdict) > 0,
                  !report.passed);
}

Outcome by_gates(RandomRun run, bool against_earlier) {
  run.results.gates = {{.cells = {{{"link", "static"}}},
                        .size_budget = Amount{static_cast<double>(*run.goal.limits.size_budget)},
                        .slowdown = Amount{*run.goal.limits.slowdown, true},
                        .lost_kernels = run.results.gpus,
                        .newly_lost_kernels = run.results.gpus,
                        .wrong_values = true}};
  ci::GateOptions options;
  if (against_earlier) {
    Results& earlier = options.past.emplace().runs.emplace_back().results;
    earlier.cells.emplace_back(run.results.cells[0]).axes = run.cell().axes;
  }
  return outcome_of(ci::apply_gates(run.results, options));
}

Outcome by_junit(const RandomRun& run) {
  const std::string xml = report::junit_report(run.results, run.goal);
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

TEST(Agreement, AtTheDefaultLimitsWhatShipsPassesTheGates) {
  std::map<bool, int> seen;
  for (unsigned seed = 0; seed < 600; ++seed) {
    RandomRun run(seed);
    if (seed % 3 == 0) run.add_t4();
    if (seed % 2 == 0) run.results.gpus.clear();
    const recommend::Goal goal = recommend::default_goal(run.results);
    const recommend::Recommendation advice = recommend::recommend(run.results, goal);
    const std::set<std::string> failed = ci::failed_cells(ci::apply_gates(run.results, {}));
    ASSERT_FALSE(advice.ship && failed.contains(*advice.ship)) << seed;
    const std::vector<check::Reason>& obstacles = advice.cells[1].obstacles;
    if (std::ranges::any_of(advice.cells[1].checks, [](const check::Check& each) {
          return each.outcome == Outcome::over && each.gate == Gate::slowdown;
        })) {
      ASSERT_TRUE(failed.contains("static")) << seed;
    }
    ++seen[obstacles.empty()];
  }
  EXPECT_GT(std::min(seen[false], seen[true]), 100);
}

TEST(Agreement, TheSearchPicksWhatTheGatesPass) {
  std::map<search::Standing, int> seen;
  for (unsigned seed = 0; seed < 600; ++seed) {
    RandomRun run(seed);
    run.goal.limits.size_budget = 200'000'000;
    search::SearchResult record{
        .goal = {*run.goal.limits.slowdown, *run.goal.limits.case_slowdown, run.results.gpus}};
    search::Standings standings(run.results, record);
    standings.add_next();
    standings.add_next();
    standings.conclude();
    const bool passes = by_gates(run, false) == Outcome::within;
    ASSERT_EQ(record.recommendation == "static", passes) << seed;
    ASSERT_EQ(record.candidates[1].standing == search::Standing::meets, passes) << seed;
    ++seen[record.candidates[1].standing];
  }
  EXPECT_EQ(seen.size(), 4);
}

// Two libraries with some kernels in common, and a later release in which a few changed.
std::array<binary::Package, 2> random_releases(unsigned seed) {
  std::mt19937 random(seed);
  std::array<std::map<std::string, MadeElf>, 2> files;
  for (const char* name : {"liba.so", "libb.so"}) {
    std::array<std::string, 2> entries;
    for (const char* kernel : {"blur", "sharpen", "rotate"}) {
      for (const std::string& form :
           {sass({75}, {kernel}), sass({80}, {kernel}), sass({86}, {kernel}), ptx({80}, {kernel})}) {
        const bool had = random() % 4 > 0;
        if (had) entries[0] += form;
        if (had != (random() % 16 == 0)) entries[1] += form;
      }
    }
    for (const size_t release : {0, 1}) files.at(release)[name] = library_of(entries.at(release));
  }
  return {package_of(files[0]), package_of(files[1])};
}

// As a run stores a project that ships those files.
Results run_of(const binary::Package& package) {
  Results results{.cells = {{.id = "cell", .status = CellStatus::ok, .size = Size()}}};
  for (const binary::Inventory& file : package.binaries)
    results.cells[0].size->files.push_back(
        {.name = file.name, .kernel_groups = binary::kernel_groups(file, &results.kernel_lists)});
  return parse_results(results_json(results), "a run");
}

TEST(Agreement, DiffAndTheGatesGiveOneAnswerForAProjectsOwnKernels) {
  std::map<bool, int> seen;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const auto [before, after] = random_releases(seed);
    Results results = run_of(after);
    if (seed % 2 == 0) results.gpus = {"sm_75", "sm_89"};
    // Only a package tells its drivers, and the default gates leave a GPU that was never served to the
    // findings.
    const package::Diff diff =
        package::diff_packages(before, after,
                               {.gpus = architectures_named(results.gpus),
                                .accept = {{.finding = "driver-raised"}, {.finding = "no-code-for-gpu"}}});
    ASSERT_EQ(ci::apply_gates(results, {ci::Past{.runs = {{run_of(before)}}}}).passed, diff.passed) << seed;
    ++seen[diff.passed];
  }
  EXPECT_GT(std::min(seen[false], seen[true]), 60);
}

}  // namespace
}  // namespace matrix::testing
