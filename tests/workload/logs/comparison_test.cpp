#include "workload/logs/comparison.hpp"

#include "core/system/files.hpp"
#include "core/text/enum_names.hpp"
#include "testing/errors.hpp"
#include "workload/logs/explanation.hpp"
#include "workload/logs/logs_text.hpp"
#include "workload/logs/sample_logs.hpp"

namespace matrix::testing {

using namespace logs;

namespace {

using Sample = SampleConvolution;

LogComparison compare(const std::string& first, const std::string& second) {
  return compare_logs(import_text(first), import_text(second));
}

std::vector<std::string> differences_of(const OperationPair& pair) {
  std::vector<std::string> lines;
  for (const auto& [factor, first, second] : pair.differences) {
    lines.push_back(fmt::format("{}: {} | {}", name_of(factor), first, second));
  }
  return lines;
}

Case case_ending(const Suite& suite, const std::string& end) {
  const auto found =
      std::ranges::find_if(suite.cases, [&](const Case& work) { return work.name.ends_with(end); });
  return suite.cases.at(static_cast<size_t>(found - suite.cases.begin()));
}

const Suite& both_forms() {
  static const Suite suite = factor_suite(compare(pytorch_form.legacy(), onnxruntime_form.legacy()));
  return suite;
}

TEST(CompareLogs, PairsAConvolutionWithItsTransposedForm) {
  const LogComparison comparison = compare(pytorch_form.legacy(), onnxruntime_form.legacy());
  EXPECT_THAT(
      differences_of(comparison.pairs.at(0)),
      ElementsAre("batch: 32 | 4", "size: 832 | 128", "orientation: 1×W | H×1", "compute: fp32 | fp16",
                  "workspace: 453,246,976 B | 33,554,432 B, a cap", "algorithm: algorithm 1 | algorithm 0"));
}

TEST(CompareLogs, PrefersTheClosestPartnerAndListsTheRest) {
  const Sample small{.input = {8, 16, 5, 5}, .output = {8, 32, 5, 5}};
  const Sample other_batch{.input = {2, 16, 10, 12}, .output = {2, 32, 10, 12}, .channels_last = true};
  const LogComparison comparison = compare(Sample().legacy() + small.legacy() + small.legacy("BackwardData"),
                                           small.legacy() + other_batch.legacy() + pytorch_form.legacy());
  ASSERT_EQ(comparison.pairs.size(), 2U);
  EXPECT_THAT(differences_of(comparison.pairs[0]),
              ElementsAre("batch: 8 | 2", "layout: channels_first | channels_last"));
  EXPECT_THAT(comparison.pairs[1].differences, IsEmpty());
  EXPECT_THAT(logs::comparison_text(comparison),
              AllOf(HasSubstr("2 operations paired: 1 with differences, 1 without"),
                    HasSubstr("Only in the first log:\n  conv2d dgrad"),
                    HasSubstr("Only in the second log:\n  conv2d fwd")));
}

TEST(FactorSuite, ChangesOneThingAtATimeAndReadsBack) {
  const Suite& suite = both_forms();
  EXPECT_EQ(suite.cases.size(), 14U);
  const std::string rest = ", exhaustive search, tensor-op math";
  EXPECT_EQ(describe(case_ending(suite, "first+workspace")),
            "conv2d fwd fp16, input 32×896×1×832, filter 1792×896×1×19, pad 0×9, stride 1×2" + rest +
                ", workspace up to 33.6 MB");
  EXPECT_EQ(describe(case_ending(suite, "first+orientation")),
            "conv2d fwd fp16, input 32×896×832×1, filter 1792×896×19×1, pad 9×0, stride 2×1" + rest);
  EXPECT_THAT(case_ending(suite, "second+size").conv.input, ElementsAre(4, 896, 832, 1));
  EXPECT_EQ(case_ending(suite, "second+workspace").workspace_limit, std::nullopt);
  EXPECT_EQ(case_ending(suite, "first+batch").weight, 8);
  EXPECT_EQ(case_ending(suite, "/second").weight, 52);

  const TemporaryFolder folder;
  write_file(folder / "s.yaml", suite_yaml(suite));
  EXPECT_EQ(read_suite(folder / "s.yaml").cases, suite.cases);
  EXPECT_EQ(read_suite(folder / "s.yaml").relations, suite.relations);
}

TEST(FactorSuite, TakesACapFromTheSearchAndNotFromWhatAnAlgorithmNeeds) {
  const std::string needs_little = Sample{.algorithm = 0, .workspace = 0}.legacy();
  EXPECT_EQ(factor_suite(compare(Sample().legacy(), needs_little)).cases.size(), 4U);
  const Suite capped =
      factor_suite(compare(Sample().legacy(), Sample{.workspace = 1 << 20}.find() + needs_little));
  EXPECT_EQ(case_ending(capped, "first+workspace").workspace_limit, 1U << 20);
}

TEST(FactorSuite, KeepsTypesValid) {
  const Sample half{.compute = "CUDNN_DATA_HALF (2)"};
  const Suite suite = factor_suite(compare(half.legacy(), Sample{.type = "CUDNN_DATA_FLOAT (0)"}.graph()));
  EXPECT_EQ(compute_type(case_ending(suite, "first+dtype")), DataType::fp32);
  EXPECT_EQ(math_mode(case_ending(suite, "second+dtype")), Math::standard);
  EXPECT_EQ(case_ending(suite, "first+api").conv.api, Api::graph);
}

// Times a suite on a made-up GPU, where `cost` gives a case's time for a unit of work, or 0 if it fails.
Explanation explain(const Suite& suite, const std::function<double(const Case&)>& cost) {
  GpuRun run;
  for (const Case& work : suite.cases) {
    run.cases.push_back({.name = work.name,
                         .weight = work.weight,
                         .status = cost(work) > 0 ? CaseStatus::ok : CaseStatus::unsupported,
                         .samples_us = {{cost(work) * amount_of_work(work)}},
                         .report = work.report});
  }
  return explain_factors({.cells = {{.timings = {run}}}}).at(0);
}

bool pinned_to_zero(const Case& work) {
  return work.conv.search == Search::fixed && work.conv.algorithm == 0;
}

bool capped(const Case& work) {
  return work.workspace_limit == 32U << 20;
}

TEST(Explanation, BlamesTheCapForTheAlgorithmThatItForces) {
  const auto cost = [](const Case& work) {
    return (capped(work) ? 20 : 1) * (work.conv.input[0] == 4 ? 2 : 1);
  };
  EXPECT_EQ(explain(both_forms(), cost).statement,
            "For the same work, the second log's differing operations take 40 times as long as the first's. "
            "The main cause is the workspace cap (none in the first log, 33,554,432 B in the second log): "
            "by itself it costs a factor of 20.");
  const Explanation swapped =
      explain(factor_suite(compare(onnxruntime_form.legacy(), pytorch_form.legacy())), cost);
  EXPECT_EQ(swapped.main_cause, Factor::workspace);
  EXPECT_THAT(swapped.statement, HasSubstr("the first log's differing operations take 40 times"));
}

TEST(Explanation, BlamesWhateverElseCostsTheTime) {
  EXPECT_EQ(explain(both_forms(), [](const Case& work) { return pinned_to_zero(work) ? 5 : 1; }).main_cause,
            Factor::algorithm);
  EXPECT_EQ(explain(both_forms(), [](const Case& work) { return work.compute ? 3 : 1; }).main_cause,
            Factor::compute);
}

TEST(Explanation, NamesNoMainCauseWhereThereIsNone) {
  const Explanation even = explain(both_forms(), [](const Case&) { return 1; });
  EXPECT_THAT(even.statement, HasSubstr("within 10%"));
  const Explanation either =
      explain(both_forms(), [](const Case& work) { return work.compute || capped(work) ? 9 : 1; });
  EXPECT_THAT(
      either.statement,
      HasSubstr("The compute type (a factor of 3.00) and the workspace cap (3.00) cost about as much"));
  EXPECT_FALSE(even.main_cause || either.main_cause);
}

TEST(Explanation, SaysWhatWasNotMeasured) {
  const Explanation partly = explain(both_forms(), [](const Case& work) {
    return pinned_to_zero(work) ? 0 : capped(work) ? 4 : 1;
  });
  EXPECT_THAT(partly.statement,
              AllOf(HasSubstr("workspace cap"), HasSubstr("choice of algorithm could not be measured")));
  EXPECT_THAT(logs::explanation_text(partly), HasSubstr("/second was not timed"));
  EXPECT_THAT(explain(both_forms(), [](const Case&) { return 0; }).statement,
              HasSubstr("no cause can be named"));
  EXPECT_THAT(explain_factors({.cells = {{.timings = {{.cases = {{.name = "a/first"}}}}}}}), IsEmpty());
}

TEST(Explanation, WeighsEachOperationByItsTime) {
  const Sample last{.channels_last = true};
  const Suite suite = factor_suite(
      compare(Sample().legacy() + pytorch_form.legacy(), last.legacy() + onnxruntime_form.legacy()));
  const auto cost = [](const Case& work) {
    return work.conv.layout == Layout::channels_last ? 50 : capped(work) ? 2 : 1;
  };
  EXPECT_EQ(explain(suite, cost).main_cause, Factor::workspace);
}

}  // namespace
}  // namespace matrix::testing
