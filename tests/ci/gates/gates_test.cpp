#include "ci/gates/gates.hpp"

#include "check/timing/kernel_index.hpp"
#include "ci/gates/gate_output.hpp"
#include "core/system/files.hpp"
#include "matrix/plan/matrix_file.hpp"
#include "testing/errors.hpp"
#include "testing/made_up_results.hpp"

namespace matrix::testing {

using namespace plan;
using namespace check;
using namespace ci;

namespace {

using ::testing::Contains;
using ::testing::Not;

GateOptions after(const Results& earlier) {
  return {Past{.runs = {{earlier}}}};
}

class Gates : public ::testing::Test {
 protected:
  void read(const std::string& yaml) {
    write_file(folder / "m.yaml", "gates: " + yaml);
    now.gates = read_gates_file(folder / "m.yaml");
  }

  // What did not pass or was not skipped, as "outcome gate cell".
  std::vector<std::string> check(const std::string& yaml, const GateOptions& options) {
    read(yaml);
    report = apply_gates(now, options);
    std::vector<std::string> findings;
    for (const GateCheck& each : report.checks) {
      if (each.verdict < GateOutcome::skipped)
        findings.push_back(name_of(each.verdict) + " " + name_of(each.gate) + " " + each.cell);
    }
    return findings;
  }
  std::vector<std::string> compare(const std::string& yaml) { return check(yaml, after(before)); }
  bool passes_by_default() {
    now.gates.clear();
    return apply_gates(now, after(before)).passed;
  }
  std::string text() const { return gates_text(report, false); }

  void lose(CellResult& of, const std::string& sm, const std::vector<std::string>& names) const {
    of.coverage->lost += names.size();
    of.coverage->lost_by_sm[sm] = names.size();
    of.coverage->lost_kernels.push_back(
        {"cublas", "libcublasLt_static.a", sm + ".o", 2000, sm, {{"gemm", names}}});
  }

  TemporaryFolder folder;
  Results before = made_up_results("2027-01-01T03:00:00Z");
  Results now = made_up_results();
  CellResult& cell = now.cells[1];
  GateReport report;
};

TEST_F(Gates, AnUnchangedRunPassesThemAll) {
  EXPECT_THAT(compare("{size_budget: 100MB, deflated_budget: 60MB, growth: 0, lost_kernels: all, "
                      "newly_lost_kernels: true, slowdown: 1%, wrong_values: true, "
                      "required: all, required_gpus: [H100, sm_90]}"),
              IsEmpty());
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(text(), AllOf(StartsWith("Gates passed\n"), HasSubstr(": 20 passed.")));
}

TEST_F(Gates, SizesFailOneByteOverTheirLimits) {
  cell.size->shipped_bytes = cell.size->files[0].bytes = 102'000'000;
  EXPECT_THAT(compare("[{growth: 2%}, {growth: 2MB}, {size_budget: 102MB}]"), IsEmpty());
  ++cell.size->shipped_bytes;
  cell.provenance.link_line = "g++ $STORE/2/a.o -Wl,--whole-archive";
  EXPECT_THAT(compare("[{growth: 2%}, {growth: 2MB}, {size_budget: 102MB, deflated_budget: 60MB}]"),
              ElementsAre("failed growth static", "failed growth static", "failed size_budget static"));
  EXPECT_THAT(text(),
              AllOf(HasSubstr("link line gained -Wl,--whole-archive ("), HasSubstr("libpayload.so +2.0 MB")));
}

TEST_F(Gates, ABudgetBlamesTheFileThatIsLargestInItsOwnMeasure) {
  cell.size->files = {{.name = "sparse.so", .bytes = 60'000'000, .deflated_bytes = 25'000'000},
                      {.name = "dense.so", .bytes = 40'000'000, .deflated_bytes = 35'000'000}};
  compare("{deflated_budget: 50MB, cells: {link: static}}");
  EXPECT_THAT(text(), HasSubstr("dense.so is 35.0 MB"));
  compare("{size_budget: 50MB, cells: {link: static}}");
  EXPECT_THAT(text(), HasSubstr("sparse.so is 60.0 MB"));
}

TEST_F(Gates, RelinkingIsNamedAsACause) {
  cell.size->shipped_bytes *= 2;
  before.cells[1].link.relink = true;
  compare("{growth: 1%}");
  EXPECT_THAT(text(), HasSubstr("\n\nFailed: link profile lost relink ("));
}

TEST_F(Gates, ALooseSpellingMatchesUnlessACellHasItToTheLetter) {
  now.cells[0].axes["flag"] = "-Os";
  cell.axes["flag"] = "-OS";
  EXPECT_THAT(compare("{size_budget: 1MB, cells: {Link: Static}}"), ElementsAre("failed size_budget static"));
  EXPECT_THAT(compare("{size_budget: 1MB, accept: {gate: size_budget, reason: x, cell: {Flag: -Os}}}"),
              ElementsAre("accepted size_budget dynamic", "failed size_budget static"));
}

TEST_F(Gates, AFileOfGatesSpellsValuesAsAMatrixDoes) {
  cell.axes.insert({{"linker", "ld"}, {"architectures", MatrixFile().axis_value("architectures", "86")}});
  EXPECT_THAT(compare("{size_budget: 1MB, cells: {linker: bfd, CMAKE_CUDA_ARCHITECTURES: 8.6}}"),
              ElementsAre("failed size_budget static"));
}

TEST_F(Gates, ARequiredArchitectureMayHaveAnySpellingButAModelIsThatModel) {
  EXPECT_THAT(compare("{required_gpus: [sm_90, SM90, 9.0, 90, compute_90]}"), IsEmpty());
  EXPECT_THAT(compare("{required_gpus: [H200, 8.9], cells: {link: static}}"),
              ElementsAre("failed required static", "failed required static"));
}

TEST_F(Gates, OneCauseIsToldOnceAndFirst) {
  for (CellResult& each : now.cells) {
    each.timings = {made_up_run("NVIDIA H100", 120)};
    each.provenance.cudnn_version = "9.1.0";
  }
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("failed slowdown dynamic", "failed slowdown static"));
  EXPECT_THAT(gates_text(report, true),
              StartsWith("## Gates failed: slowdown in 2 cells\n\n"
                         "**Failed: cuDNN 8.9.7 → 9.1.0** (slowdown in 2 cells)\n"
                         "- slowdown: dynamic, conv, NVIDIA H100: 120.0 µs against 100.0 µs"));
  EXPECT_THAT(gates_junit(report), HasSubstr(R"(name="slowdown" tests="2" failures="2" errors="0")"));
  // Against the baseline, both cells moved alike.
  EXPECT_THAT(check("{slowdown: 5%}", {}), IsEmpty());
  EXPECT_THAT(compare("{slowdown: 5%, against: baseline}"), IsEmpty());
  cell.timings = {made_up_run("NVIDIA H100", 130)};
  EXPECT_THAT(check("{slowdown: 5%}", {}), ElementsAre("failed slowdown static"));
  EXPECT_THAT(text(), HasSubstr("\n\nFailed: link static in place of link dynamic ("));
}

TEST_F(Gates, NoiseNeitherFailsNorPassesACaseThatIsOverTheLimit) {
  cell.timings = {made_up_run("NVIDIA H100", 104)};
  EXPECT_THAT(compare("{slowdown: 5%}"), IsEmpty());
  cell.timings = {made_up_run("NVIDIA H100", 110, 0.3)};
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  cell.timings[0].cases[0].samples_us = {{100}, {100}};
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  cell.timings[0].cases[0].status = CaseStatus::unsupported;
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("failed slowdown static"));
}

TEST_F(Gates, OnlyTheSameGpuModelAndShapeAreCompared) {
  cell.timings = {made_up_run("NVIDIA A100", 300)};
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  EXPECT_THAT(text(), HasSubstr("different GPU models are never compared"));
  cell.timings.push_back(made_up_run("NVIDIA H100", 100));
  EXPECT_THAT(compare("{slowdown: 5%}"), IsEmpty());
  before.cells[1].timings.push_back(made_up_run("Tesla T4", 900));
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  EXPECT_THAT(text(), HasSubstr("only the earlier run was timed on Tesla T4"));
  now.cells[0].timings[0].cases[0].description = "another shape";
  EXPECT_THAT(compare("{slowdown: 5%, cells: {link: dynamic}}"), ElementsAre("unevaluated slowdown dynamic"));
}

TEST_F(Gates, WhatWasNotMeasuredDoesNotPassInSilence) {
  now.cells[0].timings.clear();
  now.cells[0].not_timed_reason = "no NVIDIA GPU";
  cell = {.id = "static", .axes = cell.axes, .status = CellStatus::unavailable, .reason = "no archive"};
  EXPECT_THAT(compare("{slowdown: 5%, growth: 1%}"),
              ElementsAre("unevaluated slowdown dynamic", "unevaluated slowdown static",
                          "unevaluated growth static"));
  EXPECT_FALSE(report.passed);
  EXPECT_THAT(gates_junit(report), HasSubstr(R"(failures="0" errors="3")"));
  compare("{slowdown: 5%, if_unevaluated: warn}");
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(text(),
              AllOf(StartsWith("Gates passed, but"), HasSubstr("no NVIDIA GPU"), HasSubstr("no archive")));
  EXPECT_THAT(check("{slowdown: 5%}", {.skip = {Gate::slowdown}}), IsEmpty());
  EXPECT_THAT(text(), HasSubstr("slowdown was skipped on request"));
  EXPECT_THAT(compare("{growth: 1%, cells: {link: minimal}}"), ElementsAre("unevaluated growth "));
  EXPECT_THAT(check("{growth: 1%, against: earlier, cells: {link: dynamic}}", {}),
              ElementsAre("unevaluated growth dynamic"));
  EXPECT_THAT(compare("{required: [{link: static}, {link: minimal}], if_unevaluated: warn}"),
              ElementsAre("failed required static", "failed required "));
}

TEST_F(Gates, AGpuThatACellCannotUseIsASkip) {
  cell.provenance.cuda_version = "13.0";
  cell.timings.push_back(
      {.gpu = {.name = "Tesla V100", .sm = "sm_70"}, .not_run_reason = "CUDA 13 needs sm_75"});
  EXPECT_THAT(compare("{slowdown: 5%, wrong_values: true, required_gpus: V100, cells: {link: static}}"),
              IsEmpty());
  EXPECT_THAT(text(), HasSubstr("Skipped: not timed: CUDA 13 needs sm_75"));
  cell.timings.back().gpu = {.name = "class a100"};
  EXPECT_THAT(compare("{wrong_values: true, required_gpus: H10, cells: {link: static}}"),
              ElementsAre("unevaluated wrong_values static", "failed required static"));
}

TEST_F(Gates, LostKernelsCountForTheGpusThatWouldLoadThem) {
  lose(cell, "sm_80", {"a", "b"});
  EXPECT_THAT(compare("{lost_kernels: [T4, H100]}"), IsEmpty());
  EXPECT_THAT(compare("{lost_kernels: sm_86}"), ElementsAre("failed lost_kernels static"));
  EXPECT_THAT(text(), AllOf(HasSubstr("libcublasLt_static.a"), HasSubstr("2 kernels for A100 (sm_80)"),
                            HasSubstr("1 member, 2.0 kB")));
  lose(before.cells[1], "sm_80", {"a", "c"});
  EXPECT_THAT(compare("{newly_lost_kernels: all}"), ElementsAre("failed newly_lost_kernels static"));
  before = now;
  EXPECT_THAT(compare("{newly_lost_kernels: all}"), IsEmpty());
  cell.coverage->libraries = {{.library = "cublas", .by_sm = {{"sm_75", {.reference = 9, .pruned = 9}}}}};
  EXPECT_THAT(compare("{lost_kernels: T4}"), ElementsAre("failed lost_kernels static"));
}

TEST_F(Gates, WrongValuesFailAndUncheckedOnesDoNotPass) {
  now.cells[0].timings[0].cases[0].error_share.reset();
  cell.timings[0].cases[0].status = CaseStatus::wrong_values;
  EXPECT_THAT(compare("{wrong_values: true}"),
              ElementsAre("unevaluated wrong_values dynamic", "failed wrong_values static"));
}

TEST_F(Gates, AnAcceptanceHoldsOnlyWithinItsBounds) {
  cell.timings = {made_up_run("NVIDIA H100", 120)};
  const auto with = [&](const std::string& bounds) {
    return compare("{slowdown: 5%, accept: {gate: slowdown, reason: known <b>, " + bounds + "}}");
  };
  EXPECT_THAT(with("cell: {link: static}, gpu: h100, case: 'co*', up_to: 21%, until: 2027-01-02"),
              ElementsAre("accepted slowdown static"));
  EXPECT_TRUE(report.passed);
  EXPECT_THAT(gates_text(report, true), HasSubstr("Accepted: known \\<b\\>"));
  for (const char* bounds :
       {"cell: {link: dynamic}", "gpu: A100", "case: gemm", "up_to: 19%", "until: 2027-01-01"})
    EXPECT_THAT(with(bounds), ElementsAre("failed slowdown static")) << bounds;
  EXPECT_THAT(text(), HasSubstr("expired on 2027-01-01"));
}

TEST_F(Gates, TheDefaultsCatchGrowthAndACellThatNoLongerBuilds) {
  now.cells[0].size->shipped_bytes += 1'000'001;
  cell.status = CellStatus::failed;
  report = apply_gates(now, after(before));
  EXPECT_EQ(std::ranges::count(report.checks, GateOutcome::failed, &GateCheck::verdict), 2);
  Results untimed = made_up_results();
  untimed.cells[1].timings.clear();
  EXPECT_FALSE(apply_gates(untimed, after(before)).passed);
  EXPECT_TRUE(apply_gates(untimed, after(untimed)).passed);
  for (CellResult& each : before.cells)
    std::tie(each.id, each.axes["cuda"]) = std::pair(each.id + "-other", "11.8");
  EXPECT_FALSE(apply_gates(made_up_results(), after(before)).passed);
}

TEST_F(Gates, ACaseIsWithinItsLimitOnlyIfThatIsShown) {
  CaseResult& own = cell.timings[0].cases[0];
  for (const std::vector<double>& times :
       std::vector<std::vector<double>>{{80, 104, 135}, {100}, {0, 100, 100}, {-1, 100, 100}}) {
    own.samples_us.clear();
    for (const double time : times) own.samples_us.push_back({time});
    EXPECT_THAT(compare("{slowdown: 5%}"), Contains("unevaluated slowdown static")) << times[0];
    EXPECT_FALSE(passes_by_default()) << times[0];
  }
}

TEST_F(Gates, OneNoisyCaseOfManyMayOnlyWarn) {
  for (CellResult* each : {&before.cells[1], &cell}) {
    auto& cases = each->timings[0].cases;
    while (cases.size() < 50) cases.emplace_back(cases[0]).name += std::to_string(cases.size());
  }
  cell.timings[0].cases[0] = made_up_run("", 100, 0.2).cases[0];
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  EXPECT_FALSE(report.passed);
  EXPECT_THAT(compare("{slowdown: 5%, if_noisy: warn}"), ElementsAre("unevaluated slowdown static"));
  EXPECT_TRUE(report.passed);
  cell.timings[0].cases[0] = made_up_run("", 110, 0.2).cases[0];
  compare("{slowdown: 5%, if_noisy: warn}");
  EXPECT_FALSE(report.passed);
}

TEST_F(Gates, OnlyTheSuitesOwnShortKernelsHaveANoiseFloorAndItPassesNothing) {
  const auto from_to = [&](double was, double is, const std::string& description) {
    before.cells[1].timings = {made_up_run("NVIDIA H100", was)};
    cell.timings = {made_up_run("NVIDIA H100", is)};
    before.cells[1].timings[0].cases[0].description = cell.timings[0].cases[0].description = description;
    return compare("{slowdown: 5%}");
  };
  EXPECT_THAT(from_to(5, 5.4, "conv fwd fp16"), ElementsAre("unevaluated slowdown static"));
  EXPECT_THAT(from_to(0.02, 0.4, ""), ElementsAre("failed slowdown static"));
  EXPECT_THAT(text(), HasSubstr("400.0 ns against 20.0 ns"));
}

TEST_F(Gates, ACaseThatVanishesOrChangesItsWorkDoesNotPassAndANewOneIsSkipped) {
  auto& cases = cell.timings[0].cases;
  cases.emplace_back(cases[0]).name = "gemm";
  EXPECT_THAT(compare("{slowdown: 5%}"), IsEmpty());
  before = now;
  cases[1].description = "another shape";
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  cases.pop_back();
  EXPECT_THAT(compare("{slowdown: 5%}"), ElementsAre("unevaluated slowdown static"));
  EXPECT_THAT(text(), HasSubstr("only the earlier run has this case"));
  EXPECT_FALSE(passes_by_default());
}

TEST_F(Gates, NoEarlierRunIsNoPass) {
  for (const char* yaml : {"{slowdown: 5%}", "[]"}) {
    check(yaml, {Past{.other_matrices = {"old name"}}});
    EXPECT_FALSE(report.passed) << yaml;
    EXPECT_THAT(text(), HasSubstr("no earlier run of 'nightly', only of old name"));
    check(yaml, after({}));
    EXPECT_FALSE(report.passed) << yaml;
  }
}

TEST_F(Gates, ACellIsItsAxesWhateverItsId) {
  for (CellResult& each : before.cells) each.id += "-other";
  cell.size->shipped_bytes *= 2;
  EXPECT_THAT(compare("{growth: 1%}"), ElementsAre("failed growth static"));
}

TEST_F(Gates, AGpuThatAnyFileWithKernelsDroppedIsLost) {
  using Code = std::vector<std::string>;
  for (CellResult* each : {&before.cells[1], &cell})
    each->size->files = {{.name = "libmine.so", .code = Code{"sm_75", "sm_80"}},
                         {.name = "libcublas.so.12", .code = Code{"sm_75", "sm_80"}}};
  const std::string both = "{lost_kernels: [T4, A100], newly_lost_kernels: all}";
  EXPECT_THAT(compare(both), IsEmpty());
  ShippedFile& mine = cell.size->files[0];
  mine.code = {"sm_80"};
  EXPECT_THAT(compare(both), ElementsAre("failed lost_kernels static", "failed newly_lost_kernels static"));
  EXPECT_THAT(text(), HasSubstr("\n\nFailed: libmine.so has no code for T4 (sm_75) ("));
  EXPECT_FALSE(passes_by_default());
  EXPECT_THAT(compare("{lost_kernels: T4, accept: {gate: lost_kernels, gpu: T4, reason: retired}}"),
              ElementsAre("accepted lost_kernels static"));
  mine.code = Code{"sm_80", "compute_75"};
  EXPECT_THAT(compare("{lost_kernels: T4}"), ElementsAre("unevaluated lost_kernels static"));
  cell.timings[0].gpu.sm = "sm_75";
  EXPECT_THAT(compare("{lost_kernels: T4}"), IsEmpty());
  mine.code = Code();
  EXPECT_THAT(compare("{newly_lost_kernels: A100}"), ElementsAre("failed newly_lost_kernels static"));
  mine = {.name = "libmine.so", .sha256 = "damaged"};
  EXPECT_THAT(compare("{lost_kernels: A100}"), ElementsAre("unevaluated lost_kernels static"));
}

TEST_F(Gates, AProjectsOwnKernelsAreLostByName) {
  const auto ship = [](Results& results, const std::string& everywhere, const std::string& on_h100) {
    results.kernel_lists = {{"all", everywhere}, {"some", on_h100}};
    results.cells[1].coverage.reset();
    results.cells[1].size->files[0].kernel_groups = {
        {{{"sm_80", "sm_90"}, 2, {}, "all"}, {{"sm_90"}, 1, {}, "some"}}};
  };
  ship(before, "a\nb", "c");
  ship(now, "a\nb", "c");
  EXPECT_THAT(compare("{newly_lost_kernels: all}"), IsEmpty());
  ship(now, "a\nc", "b");
  EXPECT_THAT(compare("{newly_lost_kernels: H100}"), IsEmpty());
  EXPECT_THAT(compare("{newly_lost_kernels: A100}"), ElementsAre("failed newly_lost_kernels static"));
  EXPECT_THAT(text(), HasSubstr("such as b for sm_80 in libpayload.so"));
  EXPECT_FALSE(passes_by_default());
  const std::string accepting =
      "{newly_lost_kernels: all, accept: {gate: newly_lost_kernels, reason: x, kernels: ";
  EXPECT_THAT(compare(accepting + "sm_80 b}}"), ElementsAre("accepted newly_lost_kernels static"));
  EXPECT_THAT(compare(accepting + "a}}"), ElementsAre("failed newly_lost_kernels static"));
}

TEST_F(Gates, ALostCubinDoesNotCountWhereTheDriverLoadsANewerOne) {
  lose(cell, "sm_80", {"a", "b"});
  cell.coverage->lost_kernels[0].superseded_by = {"sm_86"};
  EXPECT_THAT(compare("{lost_kernels: [sm_86, sm_89]}"), IsEmpty());
  EXPECT_THAT(compare("{lost_kernels: sm_80}"), ElementsAre("failed lost_kernels static"));
}

TEST_F(Gates, AnErrorAmongTheFindingsFailsWhateverTheGatesAre) {
  cell.findings = {{.kind = "over-budget", .severity = Severity::error, .summary = "too large"},
                   {.kind = "partial-copy"}};
  EXPECT_THAT(compare("[{growth: 1%}, {slowdown: 5%}]"), ElementsAre("failed packaging_errors static"));
  EXPECT_THAT(compare("[{growth: 1%}, {slowdown: 5%, accept: {gate: packaging_errors, reason: known}}]"),
              ElementsAre("accepted packaging_errors static"));
  EXPECT_FALSE(passes_by_default());
}

// As when cuDNN came without its tensor-core cubins: the versions and the link are the same.
TEST_F(Gates, AKernelThatLeftASharedLibraryIsNamedFromTheResultsAlone) {
  const auto ship = [](Results& results, double time, uint64_t bytes,
                       const std::vector<std::string>& kernels) {
    CellResult& each = results.cells[1];
    each.size->files = {{.name = "libengines.so.9", .bytes = bytes}};
    each.coverage->libraries = {
        {.library = "cudnn", .by_sm = {{"sm_90", {.reference = kernels.size(), .present = kernels.size()}}}}};
    GpuRun& run = each.timings[0] = made_up_run("NVIDIA H100", time);
    run.cases[0].kernels = {{kernels.back(), 1, time}};
    run.kernel_index = {{"libengines.so.9", check::add_kernel_list(results.kernel_lists, kernels),
                         check::add_kernel_list(results.kernel_lists, {})}};
  };
  ship(before, 24, 300'000'000, {"fallback", "fast"});
  ship(now, 447, 26'000'000, {"fallback"});
  before = parse_results(results_json(before), "before");
  EXPECT_THAT(compare("{slowdown: 5%, newly_lost_kernels: all, cells: {link: static}}"),
              ElementsAre("failed slowdown static", "failed newly_lost_kernels static"));
  EXPECT_EQ(report.checks.at(0).causes.at(0).kind, "kernel-missing");
  EXPECT_THAT(text(),
              AllOf(HasSubstr("\n\nFailed: libengines.so.9 300.0 MB → 26.0 MB ("),
                    HasSubstr("It ran fallback, where the earlier run ran fast. This build has no fast for "
                              "H100 (sm_90). It was in libengines.so.9, which shrank by 274.0 MB.")));
  // Older results have no index.
  before.cells[1].timings[0].kernel_index.clear();
  compare("{slowdown: 5%}");
  EXPECT_THAT(text(), AllOf(HasSubstr("libengines.so.9 -274.0 MB"), Not(HasSubstr("has no fast"))));
}

TEST_F(Gates, AFileWithNewContentOfTheSameSizeIsAChange) {
  before.cells[1].size->files[0].sha256 = "1";
  cell.size->files[0].sha256 = "2";
  cell.timings = {made_up_run("NVIDIA H100", 120)};
  compare("{slowdown: 5%}");
  EXPECT_THAT(
      text(),
      StartsWith("Gates failed: slowdown in static\n\nFailed: libpayload.so old content → new content"));
}

TEST_F(Gates, MistakesInTheFileAreShownInPlace) {
  const std::map<std::string, std::string> mistakes = {
      {"{slowdwn: 5%}", "did you mean 'slowdown'"},
      {"{slowdown: 5}", "percentage"},
      {"{growth: 5}", "5% or 5 MB"},
      {"{lost_kernels: []}", "name a GPU"},
      {"{wrong_values: false}", "checks nothing"},
      {"{required: static}", "expected 'all', or matches"},
      {"{growth: 0, accept: {gate: growth}}", "reason"},
      {"{growth: 0, accept: {gate: growth, reason: x, until: 2027-02-30}}", "not a day"}};
  for (const auto& [yaml, message] : mistakes)
    EXPECT_THAT(error_of([&] { read(yaml); }), AllOf(HasSubstr("m.yaml:1"), HasSubstr(message)));
}

}  // namespace
}  // namespace matrix::testing
