#include "matrix/recommend/recommendation.hpp"

#include "check/timing/kernel_index.hpp"
#include "matrix/judge/merge.hpp"
#include "testing/errors.hpp"
#include "testing/made_up_results.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {
namespace {

using recommend::Obstacle;
using ::testing::Contains;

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

  std::vector<Obstacle> obstacles() { return recommend::recommend(results).cells[1].obstacles; }

  Results results = made_up_results();
  CellResult& small = results.cells[1];
};

TEST_F(Recommending, OneProcessShowsNothingAndHidesNothing) {
  EXPECT_EQ(recommend::recommend(results).ship, "static");
  for (CaseResult& each : small.timings[0].cases) each.samples_us.resize(1);
  small.timings[0].cases[0].samples_us = {{700}};
  EXPECT_THAT(obstacles(), ElementsAre(Obstacle::noisy));
  EXPECT_EQ(recommend::recommend(results).ship, "dynamic");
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
    run.kernel_index = {{"libengines.so", check::add_kernel_list(results, {run.cases[0].kernels[0].name}),
                         check::add_kernel_list(results, {})}};
  }
  const auto advice = recommend::recommend(results);
  EXPECT_THAT(advice.cells[1].obstacles, ElementsAre(Obstacle::slow_case));
  EXPECT_THAT(advice.avoid.at(0).way_out,
              HasSubstr("where cudnn 9.2 ran fast. This build has no fast for H100 (sm_90)."));
}

TEST_F(Recommending, TheDecisionIsStatedAgainstWhatShipsToday) {
  results.current = "dynamic";
  EXPECT_THAT(recommend::recommend(results).reasons,
              Contains("It is 10.0 MB (10.0%) less than what you ship today, link dynamic."));
  results.current = "static";
  EXPECT_EQ(recommend::recommend(results).headline, "Keep link static");
  small.coverage = {.lost = 1, .lost_by_sm = {{"sm_75", 1}}};
  EXPECT_EQ(recommend::recommend(results).reasons.back(),
            "What you ship today (link static) does not meet the limits: loses kernels.");
}

TEST(RecommendingCuda11, AnOldToolkitWinsOnlyForTheGpusThatItServes) {
  const Results results = read_results(source_file("reports/cuda11/results.json"));
  const auto advice = recommend::recommend(results);
  EXPECT_EQ(advice.headline, "Smallest, but not timed: cuda 11.8, cudnn 9.10.1, link dynamic");
  EXPECT_THAT(advice.reasons.back(),
              HasSubstr("cuda 11.2, cudnn 9.10.1, link dynamic, but it has no code for H100 (sm_90)"));
  ASSERT_EQ(advice.best_links.size(), 8);
  EXPECT_EQ(advice.best_links[0].id, "cuda11.2-cudnn8.0.5-minimal-cublas");
  EXPECT_EQ(recommend::recommend(results, {.gpus = {{"sm_80"}}}).ship, "cuda11.2-cudnn9.10.1-dynamic");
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
