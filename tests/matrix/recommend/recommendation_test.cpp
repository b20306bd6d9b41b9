#include "matrix/recommend/recommendation.hpp"

#include "check/timing/kernel_index.hpp"
#include "matrix/judge/judge.hpp"
#include "matrix/judge/merge.hpp"
#include "testing/errors.hpp"
#include "testing/made_up_results.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {
namespace {

using recommend::Obstacle;
using ::testing::Contains;

recommend::Recommendation advice_on(const Results& results) {
  return recommend::recommend(results, recommend::default_goal(results));
}

// "static" is the smaller cell, and has 189 cases that match the baseline's.
class Recommending : public ::testing::Test {
 protected:
  Recommending() {
    small.size->shipped_bytes = 90'000'000;
    for (CellResult& cell : results.cells) {
      auto& cases = cell.timings[0].cases;
      while (cases.size() < 189) cases.emplace_back(cases[0]).name += std::to_string(cases.size());
    }
  }

  std::vector<Obstacle> obstacles() { return advice_on(results).cells[1].obstacles; }

  Results results = made_up_results();
  CellResult& small = results.cells[1];
};

TEST_F(Recommending, OneProcessShowsNothingAndHidesNothing) {
  EXPECT_EQ(advice_on(results).ship, "static");
  for (CaseResult& each : small.timings[0].cases) each.samples_us.resize(1);
  small.timings[0].cases[0].samples_us = {{700}};
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::noisy));
  EXPECT_EQ(advice_on(results).ship, "dynamic");
}

TEST_F(Recommending, ACellThatLacksACaseLosesEvenWithNoBaseline) {
  for (CellResult& cell : results.cells) cell.baseline.clear();
  small.timings[0].cases.back().status = CaseStatus::unsupported;
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::broken_cases));
  small.timings[0].cases.pop_back();
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::broken_cases));
}

TEST_F(Recommending, OneSlowCaseOfAnotherVersionHasItsCause) {
  results.axis_names = {"cudnn"};
  for (CellResult& cell : results.cells) {
    const bool trimmed = &cell == &small;
    cell.axes = {{"cudnn", trimmed ? "9.1" : "9.2"}};
    cell.baseline = cell.id;
    GpuRun& run = cell.timings[0];
    run.cases[0] = made_up_run("", trimmed ? 700 : 100).cases[0];
    run.cases[0].kernels = {{trimmed ? "fallback" : "fast", 1, 100}};
    run.kernel_index = {{"libengines.so",
                         check::add_kernel_list(results.kernel_lists, {run.cases[0].kernels[0].name}),
                         check::add_kernel_list(results.kernel_lists, {})}};
  }
  const auto advice = advice_on(results);
  EXPECT_THAT(advice.cells[1].obstacles, ElementsAre(Obstacle::slow_case));
  EXPECT_THAT(advice.avoid.at(0).way_out,
              HasSubstr("where cudnn 9.2 ran fast. This build has no fast for H100 (sm_90)."));
}

TEST_F(Recommending, TheDecisionIsStatedAgainstWhatShipsToday) {
  results.current = "dynamic";
  EXPECT_THAT(advice_on(results).reasons,
              Contains("It is 10.0 MB (10.0%) less than what you ship today, link dynamic."));
  results.current = "static";
  EXPECT_EQ(advice_on(results).headline, "Keep link static");
  small.coverage = {.lost = 1, .lost_by_sm = {{"sm_75", 1}}};
  EXPECT_EQ(advice_on(results).reasons.back(),
            "What you ship today (link static) does not meet the limits: loses kernels.");
}

TEST_F(Recommending, TheMatrixsOwnLimitsAreOnlyDefaults) {
  small.size->files[0].code = {{"sm_90"}};
  small.findings = {{.kind = "over-budget", .severity = Severity::error, .bytes = 10'000'000},
                    {.kind = "no-code-for-gpu", .severity = Severity::error}};
  results.gpus = {"sm_75", "sm_90"};
  EXPECT_EQ(recommend::default_goal(results).limits.size_budget, 80'000'000);
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::no_code, Obstacle::over_budget));
  EXPECT_EQ(recommend::recommend(results, {{.gpus = {{90}}, .size_budget = 95'000'000}}).ship, "static");
}

TEST_F(Recommending, ABuildThatFailedTheGatesIsNotShipped) {
  recommend::Goal goal = recommend::default_goal(results);
  goal.failed_gates = {"static"};
  EXPECT_EQ(recommend::recommend(results, goal).ship, "dynamic");
}

TEST_F(Recommending, ABuildForFewerGpusNeverRulesOutOneForMore) {
  for (CellResult& cell : results.cells) cell.timings.clear();
  const auto build_for = [](CellResult& cell, const std::vector<std::string>& forms) {
    cell.size->files[0].kernel_groups = {{{forms, 3}}};
  };
  build_for(results.cells[0], {"sm_90"});
  build_for(small, {"sm_75", "sm_80"});
  EXPECT_THAT(obstacles(), IsEmpty());
  // With PTX for all its kernels it runs wherever the other does, and is worth more bytes.
  build_for(small, {"sm_75", "sm_80", "compute_80"});
  small.size->shipped_bytes *= 2;
  EXPECT_EQ(advice_on(results).ship, "static");
  // Today's users are another matter.
  build_for(small, {"sm_75", "sm_80"});
  results.current = "dynamic";
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::no_code));
}

TEST(RecommendingCuda11, AnOldToolkitWinsOnlyForTheGpusThatItServes) {
  const Results results = read_results(source_file("reports/cuda11/results.json"));
  const auto advice = advice_on(results);
  EXPECT_EQ(advice.headline, "Smallest, but not timed: cuda 11.8, cudnn 9.10.1, link dynamic");
  EXPECT_THAT(advice.reasons.back(),
              HasSubstr("cuda 11.2, cudnn 9.10.1, link dynamic, but it has no code for H100 (sm_90)"));
  ASSERT_EQ(advice.best_links.size(), 8);
  EXPECT_EQ(advice.best_links[0].id, "cuda11.2-cudnn8.0.5-minimal-cublas");
  EXPECT_EQ(recommend::recommend(results, {{.gpus = {{80}}}}).ship, "cuda11.2-cudnn9.10.1-dynamic");
}

TEST(Merging, ARatioFollowsTheBaselineThatStays) {
  Results first = made_up_results("2027-01-01T00:00:00Z");
  judge::judge(first, {});
  Results again = made_up_results();
  again.cells[0].timings = {made_up_run("NVIDIA H100", 50)};
  again.cells.pop_back();
  const GpuRun run = judge::merge_results({first, again}).cells.at(1).timings.at(0);
  EXPECT_NEAR(run.cases[0].comparison.value().ratio, 2, 1e-9);
  EXPECT_EQ(run.overall.value().verdict, Verdict::slower);
}

TEST(Merging, ARetryClearsAFailureOnItsOwnGpuWhateverTheIds) {
  Results failed = made_up_results("2027-01-01T00:00:00Z");
  failed.cells[1].status = CellStatus::failed;
  failed.cells[1].timings = {{.gpu = {.name = "NVIDIA H100"}, .not_run_reason = "it crashed"}};
  Results again = made_up_results();
  again.axis_names.emplace_back("reordered");
  again.cells[1].id = "other order";
  const Results merged = judge::merge_results({failed, again});
  ASSERT_EQ(merged.cells.size(), 2);
  EXPECT_EQ(merged.cells[1].status, CellStatus::ok);
  again.cells[1].timings[0].gpu.name = "Tesla T4";
  EXPECT_EQ(judge::merge_results({failed, again}).cells[1].status, CellStatus::failed);
}

}  // namespace
}  // namespace matrix::testing
