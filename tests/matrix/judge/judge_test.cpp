// The two files of samples were recorded on an H100 with cuDNN 9.19. h100-no-heuristic.json holds seven cases
// of `matrix run local`; h100-same-cell.json holds each process's median from benchmarks/gpu/same-cell.yaml.
#include "matrix/judge/judge.hpp"

#include <cmath>
#include <random>

#include "check/timing/kernel_index.hpp"
#include "check/timing/kernel_roles.hpp"
#include "check/timing/statistics.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

using namespace check;
using namespace judge;

namespace {

using ::testing::Optional;

Comparison compare_suite_times(const std::vector<double>& times, const std::vector<double>& baseline) {
  return compare_times(times, baseline, placement_microseconds);
}

// Times of `count` processes that scatter by `noise`, as a share, around `time`.
std::vector<double> scattered(std::mt19937& random, double time, double noise, size_t count) {
  std::normal_distribution<double> normal(0, noise);
  std::vector<double> times(count);
  for (double& each : times) each = time * std::exp(normal(random));
  return times;
}

std::map<Verdict, int> verdicts_of(double ratio, double noise, size_t processes) {
  std::mt19937 random(7);
  std::map<Verdict, int> counts;
  for (int i = 0; i < 1000; ++i) {
    const auto baseline = scattered(random, 1000, noise, processes);
    ++counts[compare_suite_times(scattered(random, 1000 * ratio, noise, processes), baseline).verdict];
  }
  return counts;
}

TEST(Statistics, TheIntervalIsWelchsOnLogarithms) {
  // From scipy.stats.ttest_ind(log(a), log(b), equal_var=False).confidence_interval(0.99).
  const Comparison found = compare_suite_times({110, 112, 111, 115, 109}, {100, 101, 99, 100.5});
  EXPECT_NEAR(found.ratio, 1.1124511, 1e-6);
  EXPECT_NEAR(found.low, 1.0701382, 1e-6);
  EXPECT_NEAR(found.high, 1.1564371, 1e-6);
  EXPECT_EQ(found.verdict, Verdict::slower);
  EXPECT_EQ(compare_suite_times({100, 101, 99, 100.5}, {110, 112, 111, 115, 109}).verdict, Verdict::faster);
}

TEST(Statistics, NoiseIsNotCalledAChangeAndThreePercentIs) {
  EXPECT_EQ(verdicts_of(1, 0.003, 5)[Verdict::same], 1000);
  EXPECT_GE(verdicts_of(1.03, 0.003, 5)[Verdict::slower], 995);
  for (const size_t processes : {3, 5, 9}) {
    auto noisy = verdicts_of(1, 0.05, processes);
    EXPECT_LE(noisy[Verdict::slower] + noisy[Verdict::faster], 10) << processes;
    EXPECT_GE(noisy[Verdict::inconclusive], 950) << processes;
  }
}

TEST(Statistics, OneDisturbedProcessOfManyDecidesNothing) {
  const std::vector<double> steady(9, 100);
  EXPECT_EQ(compare_suite_times({100, 100, 100, 100, 900, 100, 100, 100, 100}, steady).verdict,
            Verdict::same);
  EXPECT_EQ(compare_suite_times({105, 105, 105, 105, 900, 105, 105, 105, 105}, steady).verdict,
            Verdict::slower);
}

TEST(Statistics, TooLittleEvidenceGivesNoVerdict) {
  const Comparison two = compare_suite_times({900, 1000}, {100, 100, 100});
  EXPECT_EQ(two.verdict, Verdict::inconclusive);
  EXPECT_DOUBLE_EQ(two.ratio, 9.5);
  EXPECT_EQ(compare_suite_times({}, {1, 1, 1}).verdict, Verdict::inconclusive);
  EXPECT_EQ(compare_suite_times({0, 0, 0}, {1, 1, 1}).verdict, Verdict::inconclusive);
  // 6%, but less than the placement of a short kernel can make up.
  EXPECT_EQ(compare_suite_times({5.3, 5.3, 5.3}, {5, 5, 5}).verdict, Verdict::same);
}

// Of four kernels.
CaseResult short_case(const std::vector<double>& times, const std::vector<double>& launch_us) {
  CaseResult result{
      .description = "conv", .status = CaseStatus::ok, .kernels = {{"k", 4}}, .launch_us = launch_us};
  for (const double time : times) result.samples_us.push_back({time});
  return result;
}

TEST(Statistics, TheCostOfALaunchCanSettleACaseButNeverCondemnIt) {
  const auto verdict = [](const CaseResult& result, const CaseResult& baseline) {
    return time_change(result, baseline).comparison.verdict;
  };
  const CaseResult baseline = short_case({20, 20.62, 20.02}, {2, 2.15, 2});
  EXPECT_EQ(verdict(short_case({20.6, 20.01, 20.6}, {2.15, 2, 2.15}), baseline), Verdict::same);
  EXPECT_EQ(verdict(short_case({20.6, 20.01, 20.6}, {2, 2, 2}), baseline), Verdict::inconclusive);
  EXPECT_EQ(verdict(short_case({21.6, 21.01, 21.6}, {2.15, 2, 2.15}), baseline), Verdict::inconclusive);
  // Older results have no such measurement.
  EXPECT_EQ(verdict(short_case({20.6, 20.01, 20.6}, {}), baseline), Verdict::inconclusive);
  EXPECT_EQ(verdict(baseline, short_case({20.6, 20.01, 20.6}, {})), Verdict::inconclusive);
}

// One build against itself, on an H200.
TEST(Statistics, AnRnnMustDifferByMoreThanTheCpusSpeedDoes) {
  const auto verdict = [](bool launching, double factor) {
    const auto timed = [&](const std::vector<double>& times, double scale) {
      CaseResult result{.status = CaseStatus::ok, .includes_launching = launching};
      for (const double time : times) result.samples_us.push_back({time * scale});
      return result;
    };
    return time_change(timed({196520, 200280, 205530, 196440}, factor),
                       timed({220990, 223800, 223300, 214290}, 1))
        .comparison.verdict;
  };
  EXPECT_EQ(verdict(true, 1), Verdict::inconclusive);
  EXPECT_EQ(verdict(false, 1), Verdict::faster);
  EXPECT_EQ(verdict(true, 1.35), Verdict::slower);
}

TEST(Judge, AProjectsModelsAndRelationsHaveNoFloorAsItsCasesHaveNone) {
  const auto judged = [](const std::string& description) {
    const auto timed = [&](const std::string& name, double time) {
      return CaseResult{.name = name,
                        .description = description,
                        .model = name + "-model",
                        .status = CaseStatus::ok,
                        .samples_us = {{time}, {time}, {time}}};
    };
    Results results;
    for (const double time : {0.1, 0.4}) {
      CellResult& cell = results.cells.emplace_back();
      cell.id = std::to_string(time);
      cell.baseline = results.cells.front().id;
      cell.timings.push_back({.cases = {timed("a", time), timed("b", 0.1)}});
    }
    Suite suite;
    suite.relations = {{"a", 1, "b"}};
    judge::judge(results, suite);
    const GpuRun& run = results.cells.back().timings.front();
    return std::vector{run.cases.at(0).comparison.value().verdict,
                       run.models.at(0).comparison.value().verdict,
                       run.relations.at(0).comparison.value().verdict};
  };
  EXPECT_THAT(judged(""), ::testing::Each(Verdict::slower));
  EXPECT_THAT(judged("gemm"), ::testing::Each(Verdict::same));
}

CaseResult& case_in(GpuRun& run, const std::string& name) {
  return run.cases.at(std::ranges::find(run.cases, name, &CaseResult::name) - run.cases.begin());
}

std::vector<std::string> kinds_of(const std::vector<Cause>& causes) {
  std::vector<std::string> kinds;
  for (const Cause& cause : causes) kinds.push_back(cause.kind);
  return kinds;
}

class RecordedSameCell : public ::testing::Test {
 protected:
  Results results = read_results(source_file("tests/data/h100-same-cell.json"));
  GpuRun& first = results.cells.at(0).timings.at(0);
  GpuRun& again = results.cells.at(1).timings.at(0);
  Suite suite = read_suite(source_file("benchmarks/gpu/more-work.yaml"));
};

TEST_F(RecordedSameCell, IsNeitherSlowerNorFaster) {
  judge::judge(results, suite);
  std::map<Verdict, int> counts;
  for (const CaseResult& result : again.cases) {
    ++counts[result.comparison.value().verdict];
    EXPECT_THAT(result.causes, IsEmpty());
  }
  EXPECT_EQ(counts, (std::map<Verdict, int>{{Verdict::same, 150}, {Verdict::inconclusive, 67}}));
  EXPECT_FALSE(first.cases.at(0).comparison);
  EXPECT_NEAR(again.overall.value().ratio, 1, 0.01);
}

TEST_F(RecordedSameCell, ThreePercentMoreWorkIsCaught) {
  std::erase_if(suite.relations,
                [](const Relation& relation) { return !relation.time_of.ends_with("/more"); });
  judge::judge(results, suite);
  const auto caught = [](const GpuRun& run) {
    return std::ranges::count(run.relations, std::optional(false), &RelationResult::holds);
  };
  EXPECT_EQ(caught(first), 6);
  EXPECT_EQ(caught(again), 5);
}

TEST_F(RecordedSameCell, TransposesAreBlamedOnlyWhereTheirShareGrew) {
  suite.relations = {{"transposes/channels_first", 1.2, "transposes/channels_last"},
                     {"depthwise/more", 1, "depthwise/less"}};
  judge::judge(results, suite);
  ASSERT_THAT(kinds_of(first.relations.at(0).causes), ElementsAre("transposes"));
  EXPECT_THAT(first.relations[0].causes[0].evidence, HasSubstr("59% of the kernel time"));
  ASSERT_THAT(kinds_of(first.relations.at(1).causes), ElementsAre("unknown"));
  EXPECT_THAT(first.relations[1].causes[0].evidence, HasSubstr("The same kernels ran"));
}

class RecordedNoHeuristic : public ::testing::Test {
 protected:
  // Judges as if the lean cell held the baseline's kernels, and its own, in these forms. Empty is not known.
  std::vector<std::string> causes_where(std::optional<Reach> wanted, Reach own = Reach::native,
                                        Reach in_baseline = Reach::native) {
    const auto index = [&](Reach of_wanted, Reach of_others) {
      std::map<Reach, std::vector<std::string>> symbols;
      for (GpuRun* run : {&full, &lean}) {
        for (const KernelTime& kernel : case_in(*run, conv1d.name).kernels)
          symbols[symbol_of(kernel).starts_with("sm90_xmma") ? of_wanted : of_others].push_back(
              symbol_of(kernel));
      }
      return IndexedFile{"libcudnn_engines_precompiled.so.9",
                         add_kernel_list(results.kernel_lists, symbols[Reach::native]),
                         add_kernel_list(results.kernel_lists, symbols[Reach::jit])};
    };
    full.kernel_index = {index(in_baseline, in_baseline)};
    lean.kernel_index = {index(wanted.value_or(Reach::none), own)};
    lean.kernel_index[0].complete = wanted.has_value();
    judge::judge(results, suite);
    return kinds_of(conv1d.causes);
  }

  // Leaves the timings and kernels as they were, with no library to blame.
  void forget_the_drop() {
    lean_cell.link.drop.clear();
    lean.absent_libraries.clear();
  }

  Results results = read_results(source_file("tests/data/h100-no-heuristic.json"));
  CellResult& lean_cell = results.cells.at(1);
  GpuRun& full = results.cells.at(0).timings.at(0);
  GpuRun& lean = lean_cell.timings.at(0);
  CaseResult& conv1d = case_in(lean, "conv1d/pytorch/legacy/fwd");
  Suite suite = read_suite(find_suite("quick", "."));
};

TEST_F(RecordedNoHeuristic, WrongValuesNameTheKernelThatGaveThem) {
  conv1d.status = CaseStatus::wrong_values;
  ASSERT_THAT(causes_where(Reach::native), ElementsAre("sub-library-absent"));
  EXPECT_THAT(conv1d.causes[0].evidence,
              AllOf(HasSubstr("It got wrong values from"), HasSubstr("s1688fprop_analytic_tf32")));
  EXPECT_FALSE(conv1d.comparison);
}

TEST_F(RecordedNoHeuristic, TheDroppedLibraryIsTheCause) {
  ASSERT_THAT(causes_where(Reach::native), ElementsAre("sub-library-absent", "kernel-not-chosen"));
  EXPECT_EQ(conv1d.comparison.value().verdict, Verdict::slower);
  EXPECT_NEAR(conv1d.comparison.value().ratio, 6.79, 0.01);
  EXPECT_THAT(conv1d.causes[0].evidence,
              AllOf(HasSubstr("libcudnn_heuristic"), HasSubstr("ran sm90_xmma_fprop"),
                    HasSubstr("cutlass_tensorop_s1688fprop_analytic_tf32")));
  EXPECT_THAT(conv1d.causes[0].remedy_bytes, Optional(60'822'040));
  EXPECT_EQ(case_in(lean, "gemm/square/tf32").comparison.value().verdict, Verdict::same);
  EXPECT_EQ(case_in(lean, "vgg3d/256-256/fp32/fwd").comparison.value().verdict, Verdict::faster);
  EXPECT_EQ(lean.overall.value().verdict, Verdict::slower);
}

TEST_F(RecordedNoHeuristic, TheWorkspaceCapAndAFullGpuAreTheCause) {
  suite.relations = {{"conv1d/pytorch/capped", 1.2, conv1d.name},
                     {"conv1d/pytorch/memory-full", 1.2, conv1d.name},
                     {"conv1d/pytorch/capped", 30, conv1d.name},
                     {"conv1d/pytorch/graph", 1, conv1d.name}};
  judge::judge(results, suite);
  ASSERT_THAT(kinds_of(full.relations.at(0).causes), ElementsAre("workspace-too-small", "no-tensor-cores"));
  EXPECT_THAT(full.relations[0].causes[0].evidence,
              HasSubstr("156.4 MB of workspace, and the limit is 33.6 MB"));
  EXPECT_EQ(full.relations.at(1).causes.at(0).remedy, "Leave 156.4 MB of GPU memory free.");
  EXPECT_THAT(full.relations.at(2).holds, Optional(true));
  EXPECT_EQ(full.relations.at(3).holds, std::nullopt);
  EXPECT_THAT(full.relations[3].evidence, HasSubstr("was not timed"));
}

TEST_F(RecordedNoHeuristic, TheBinaryDecidesBetweenMissingUnchosenAndCompiled) {
  forget_the_drop();
  EXPECT_THAT(causes_where(Reach::native), ElementsAre("kernel-not-chosen"));
  EXPECT_THAT(causes_where(Reach::none), ElementsAre("kernel-missing"));
  EXPECT_THAT(causes_where(Reach::jit, Reach::jit), ElementsAre("ptx-jit"));
  EXPECT_THAT(causes_where(std::nullopt), ElementsAre("unknown"));
  // In neither cell's files, so it was compiled at run time.
  EXPECT_THAT(causes_where(Reach::none, Reach::native, Reach::none), ElementsAre("unknown"));
}

TEST_F(RecordedNoHeuristic, AMissingKernelLeadsToItsArchiveMember) {
  forget_the_drop();
  const std::string wanted = main_kernel(case_in(full, conv1d.name))->name;
  lean_cell.coverage =
      Coverage{.lost_kernels = {{"cudnn", "libcudnn_static.a", "turing.o", 1, "sm_75", {{"", {wanted}}}},
                                {"cudnn", "libcudnn_static.a", "hopper.o", 2, "sm_90", {{"", {wanted}}}}}};
  causes_where(Reach::none);
  EXPECT_THAT(conv1d.causes.at(0).remedy, HasSubstr("Link hopper.o of libcudnn_static.a"));
  EXPECT_THAT(conv1d.causes[0].remedy_bytes, Optional(2));
}

TEST_F(RecordedNoHeuristic, AModelIsTheWeightedSumOfItsCasesOrNothing) {
  CaseResult& layer = case_in(full, "vgg3d/32-32/fp16/fwd");
  layer.weight = 3;
  judge::judge(results, suite);
  const double sum =
      3 * median(process_times(layer)) + median(process_times(case_in(full, "vgg3d/64-64/fp16/fwd")));
  EXPECT_NEAR(full.models.at(0).total_us.value(), sum, sum / 500);

  CaseResult& broken = case_in(lean, layer.name);
  broken.status = CaseStatus::wrong_values;
  judge::judge(results, suite);
  EXPECT_FALSE(broken.comparison);
  EXPECT_FALSE(lean.models.at(0).total_us);
}

TEST_F(RecordedNoHeuristic, OtherGpusAreNotCompared) {
  judge::judge(results, suite);
  lean.gpu.name = "NVIDIA H200";
  judge::judge(results, suite);
  EXPECT_FALSE(conv1d.comparison);
  EXPECT_THAT(conv1d.causes, IsEmpty());
  EXPECT_FALSE(lean.overall);
}

}  // namespace
}  // namespace matrix::testing
