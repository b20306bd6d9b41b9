#include "matrix/search/search.hpp"

#include "core/formats/json.hpp"
#include "matrix/search/proposals.hpp"
#include "matrix/search/search_text.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

using namespace search;

namespace {

using ::testing::Contains;

Case gemm(const std::string& name, int64_t size, DataType dtype = DataType::fp32) {
  return {.name = name, .op = Op::gemm, .dtype = dtype, .gemm = {size, size, size}};
}

// A made-up library. `adv` is never needed, `engines` always, and without `heuristic` one case is slower.
class MadeUpWorld : public ::testing::Test {
 protected:
  MadeUpWorld() {
    for (int i = 0; i < 200; ++i) suite.cases.push_back(gemm(fmt::format("case {}", i), 64 + i));
    hooks.build = [this](const std::vector<LinkProfile>& links) {
      std::vector<std::vector<std::string>> droppable;
      for (const auto& link : links) {
        CellResult& cell = results.cells.emplace_back(build(link, droppable.emplace_back()));
        std::tie(cell.id, cell.link, cell.baseline) = std::tuple(candidate_name(link), link, "dynamic");
      }
      return droppable;
    };
    hooks.time = [this](const std::vector<LinkProfile>& links, const Suite& cases, unsigned processes) {
      std::vector<GpuRun> runs;
      for (const auto& link : links) runs.push_back(time(link, cases, processes));
      return runs;
    };
  }

  static bool lacks(const LinkProfile& link, const std::string& library) {
    return std::ranges::count(link.drop, library) > 0;
  }

  SearchResult run_search() {
    results = {};
    return search::search(goal, suite, results, hooks);
  }

  CellResult build(const LinkProfile& link, std::vector<std::string>& droppable) {
    if (link.cudnn != LinkMode::dynamic)
      return {.status = CellStatus::unavailable, .reason = "no static cuDNN"};
    if (!has_nvprune && !link.archs.empty())
      return {.status = CellStatus::unavailable, .reason = "no nvprune"};
    ++builds;
    CellResult built{.status = CellStatus::ok, .size = Size{}, .coverage = Coverage{}};
    uint64_t& bytes = built.size->shipped_bytes;
    bytes = link.relink ? 300 : link.cublas == LinkMode::dynamic ? 500 : static_bytes;
    for (const auto& [library, size] : libraries) {
      if (lacks(link, library)) continue;
      bytes += size;
      droppable.push_back(library);
      built.size->files.push_back({.name = "libcudnn_" + library + ".so.9"});
    }
    return built;
  }

  GpuRun time(const LinkProfile& link, const Suite& cases, unsigned processes) {
    ++(cases.cases.size() == suite.cases.size() ? suite_runs : screens);
    GpuRun run{.gpu = {.name = "made-up GPU", .sm = "sm_90"}};
    for (const Case& work : cases.cases) {
      CaseResult& result = run.cases.emplace_back(CaseResult{.name = work.name, .status = CaseStatus::ok});
      if (lacks(link, "engines") || breaks(link, work.name)) {
        result.status = CaseStatus::failed;
        result.reason = "no algorithm";
        continue;
      }
      const double time =
          100 * (lacks(link, "heuristic") && work.name == needs_heuristic ? 8 : 1) * slowdown(link);
      for (unsigned i = 0; i < processes; ++i) result.samples_us.push_back({time * (1 + scatter * i)});
    }
    return run;
  }

  static const SearchCandidate& named(const SearchResult& result, const std::string& name) {
    const auto found = std::ranges::find(result.candidates, name, &SearchCandidate::name);
    if (found == result.candidates.end()) throw InputError("no {} in:\n{}", name, search_text(result));
    return *found;
  }

  std::vector<std::pair<std::string, uint64_t>> libraries = {
      {"engines", 250}, {"adv", 150}, {"heuristic", 100}};
  uint64_t static_bytes = 600;
  bool has_nvprune = true;
  std::string needs_heuristic = "case 0";
  double scatter = 0.0001;
  std::function<bool(const LinkProfile&, const std::string&)> breaks = [](auto&&...) { return false; };
  std::function<double(const LinkProfile&)> slowdown = [](auto&&...) { return 1.0; };
  unsigned builds = 0;
  unsigned screens = 0;
  unsigned suite_runs = 0;
  SearchGoal goal{.gpus = {"sm_90"}, .modify_nvidia_libraries = true};
  Results results;
  Suite suite{.name = "mine"};
  SearchHooks hooks;
};

TEST_F(MadeUpWorld, RecommendsTheSmallestThatMeetsTheGoal) {
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned-no-adv");
  EXPECT_EQ(result.saved_bytes, 350);
  EXPECT_THAT(result.frontier, ElementsAre("dynamic", "cublas-relinked-pruned-no-adv",
                                           "cublas-relinked-pruned-no-adv-no-heuristic"));
  for (const auto& name : result.frontier) EXPECT_EQ(named(result, name).evidence, Evidence::suite);
  EXPECT_EQ(named(result, "cublas-minimal-pruned").standing, Standing::no_smaller);
  EXPECT_EQ(named(result, "cublas-relinked-pruned-no-engines").standing, Standing::broken);
  EXPECT_EQ(result.cost.builds, builds);
  EXPECT_EQ(result.cost.screening_runs, screens);
  EXPECT_EQ(result.cost.suite_runs, suite_runs);
  EXPECT_THAT(search_text(result),
              AllOf(HasSubstr("saves 350 B of 1.0 kB (35.0%)"), HasSubstr("for no other workload"),
                    HasSubstr("{cudnn: dynamic, cublas: dynamic, archs: [sm_90], relink: true, drop: [adv]}"),
                    HasSubstr("6 builds"), HasSubstr("5 runs of 1 probe and 3 runs of all 200 cases")));
}

TEST_F(MadeUpWorld, NvidiasLibrariesAreRelinkedOnlyWithPermission) {
  goal.modify_nvidia_libraries.reset();
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "dynamic-no-adv");
  for (const SearchCandidate& candidate : result.candidates) EXPECT_FALSE(candidate.link.relink);
}

TEST_F(MadeUpWorld, OneSlowCaseIsNotHiddenByTheMean) {
  needs_heuristic = "case 150";
  const SearchResult result = run_search();
  const SearchCandidate tempting = named(result, "cublas-relinked-pruned-no-adv-no-heuristic");
  EXPECT_LT(tempting.overall->high, 1.02);
  EXPECT_THAT(tempting.reason, HasSubstr("case 150: 800.2 µs against 100.0 µs in the baseline: 8.00×"));
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned-no-adv");

  goal.max_case_slowdown = 9;
  EXPECT_EQ(run_search().recommendation, tempting.name);
}

TEST_F(MadeUpWorld, ACaseThatOnlyTheWholeSuiteBreaksBecomesAProbe) {
  needs_heuristic = "";
  breaks = [](const LinkProfile& link, const std::string& name) {
    return lacks(link, "adv") && name == "case 99";
  };
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned-no-heuristic");
  EXPECT_EQ(named(result, "cublas-relinked-pruned-no-adv").evidence, Evidence::probes);
  EXPECT_THAT(named(result, "cublas-relinked-pruned-no-adv").reason,
              HasSubstr("case 99: ran in the baseline, and is now failed: no algorithm"));
}

TEST_F(MadeUpWorld, NvidiasJitPackageIsTriedAsAWhole) {
  libraries = {{"precompiled", 250}, {"ops", 50}, {"engines_runtime_compiled", 30}, {"graph", 5}};
  bool legacy_api = false;
  breaks = [&](const LinkProfile& link, const std::string& /*name*/) {
    return lacks(link, "graph") || lacks(link, "engines_runtime_compiled") ||
           lacks(link, "precompiled") != lacks(link, "ops") || (legacy_api && lacks(link, "ops"));
  };
  SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned-no-ops-no-precompiled");
  EXPECT_THAT(result.notes,
              Contains("dynamic-no-ops-no-precompiled has the files of NVIDIA's cuDNN JIT package."));

  legacy_api = true;
  result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned");
  EXPECT_EQ(named(result, "dynamic-no-ops-no-precompiled").standing, Standing::broken);

  // As in cuDNN 8, which has no such package.
  libraries = {{"precompiled", 250}, {"ops", 50}};
  EXPECT_THAT(run_search().notes, ::testing::Not(Contains(HasSubstr("JIT"))));
}

TEST_F(MadeUpWorld, ASlowdownThatAScreenAllowsIsStillRefused) {
  slowdown = [](const LinkProfile& link) { return lacks(link, "adv") ? 1.03 : 1.0; };
  EXPECT_EQ(run_search().recommendation, "cublas-relinked-pruned");
  goal.max_slowdown = 0.04;
  EXPECT_EQ(run_search().recommendation, "cublas-relinked-pruned-no-adv");
}

TEST_F(MadeUpWorld, TimingsTooNoisyToTellRecommendNothingSmaller) {
  scatter = 0.05;
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "dynamic");
  EXPECT_THAT(search_text(result), HasSubstr("more --processes could tell"));
}

TEST_F(MadeUpWorld, WithoutAGpuNothingIsLeftOutAndNoSpeedIsClaimed) {
  hooks.time = {};
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned");
  for (const auto& candidate : result.candidates) {
    EXPECT_EQ(candidate.evidence, Evidence::inventory);
    EXPECT_FALSE(candidate.overall);
  }
  EXPECT_THAT(search_text(result), AllOf(HasSubstr("Nothing ran on a GPU"), HasSubstr("and no run")));
}

TEST_F(MadeUpWorld, WithoutNvpruneTheArchivesAreLinkedAsTheyAre) {
  has_nvprune = false;
  static_bytes = 400;
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-minimal-no-adv");
}

TEST_F(MadeUpWorld, SaysWhichGpusAndCasesWereNotRun) {
  goal.gpus = {"sm_80", "sm_90"};
  breaks = [](const LinkProfile& /*link*/, const std::string& name) { return name == "case 7"; };
  const SearchResult result = run_search();
  EXPECT_EQ(result.recommendation, "cublas-relinked-pruned-no-adv");
  EXPECT_THAT(result.notes,
              AllOf(Contains(HasSubstr("Nothing ran on sm_80:")), Contains(HasSubstr("not run 1 case"))));

  breaks = [](auto&&...) { return true; };
  EXPECT_THAT(error_of<EnvironmentError>([&] { run_search(); }), HasSubstr("runs no case"));
}

TEST(SearchJson, TheFirstFormatStillReads) {
  const Json stored = read_json(source_file("tests/data/search-1.json"));
  const auto result = from_json<SearchResult>(stored);
  EXPECT_EQ(as_json(result), stored);
  EXPECT_THAT(search_text(result),
              AllOf(HasSubstr("saves 239.5 MB of 1.20 GB (19.9%)"), HasSubstr("no case was found slower")));
}

TEST(Probes, AreTheCheapestOfEachKind) {
  const Suite suite{
      .cases = {gemm("large", 512), gemm("small", 64), gemm("half", 1024, DataType::fp16), gemm("odd", 99)}};
  std::vector<std::string> names;
  for (const Case& work : probes_of(suite, {"odd"}).cases) names.push_back(work.name);
  EXPECT_THAT(names, ElementsAre("small", "half", "odd"));
}

}  // namespace
}  // namespace matrix::testing
