#include "core/formats/json.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "matrix/bench/benchmark_output.hpp"
#include "matrix/bench/project_bench.hpp"
#include "matrix/bench/replay.hpp"
#include "matrix/builder/project/project_files.hpp"
#include "testing/errors.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

using namespace plan;
using namespace bench;
using namespace builder;

namespace {

// "name = samples" or "name ! error" for each case.
std::vector<std::string> parsed(const std::string& output) {
  std::vector<std::string> lines;
  BenchmarkReader reader;
  // Blocks end anywhere.
  for (size_t at = 0; at < output.size(); at += 7) reader.add(output.substr(at, 7));
  for (const auto& each : reader.finish()) {
    lines.push_back(each.error.empty() ? fmt::format("{} = {:g}", each.name, fmt::join(each.samples_us, " "))
                                       : fmt::format("{} ! {}", each.name, each.error));
  }
  return lines;
}

TEST(BenchmarkOutput, LinesAreSamplesAndTheRestIsIgnored) {
  EXPECT_THAT(
      parsed("\xEF\xBB\xBFsort<int>/n:64: 1.5 ms\r\nwarming up: done\r\nio:\t2e3ns\r\nsort<int>/n:64: 2 S\r\n"
             "threads: 8\r\nat 10:15:30 s\r\nrate: 3 GB/s\r\nio: 7 \u00b5s\r\ncomma: 1,5 ms\r\n"),
      ElementsAre("sort<int>/n:64 = 1500 2e+06", "io = 2 7", HasSubstr("comma ! ")));
}

TEST(BenchmarkOutput, AProgressBarDoesNotMergeCases) {
  EXPECT_THAT(parsed(" 50%|##  |\ra: 1 us\n100%|####|\rb: 2 us\n"), ElementsAre("a = 1", "b = 2"));
}

TEST(BenchmarkOutput, NoSampleOfACaseIsPassedOver) {
  EXPECT_THAT(parsed("a: 1 us\n\033[1ma\033[0m: \033[0;32m2 us\033[m\na:\u00A03\u202Fus"),
              ElementsAre("a = 1 2 3"));
  EXPECT_THAT(parsed("a: 999 us\na: 1,500 us\nb: 1 500 us\nb: 999 us"),
              ElementsAre(HasSubstr("a ! the benchmark printed '1,500 us'"), HasSubstr("b ! ")));
}

TEST(BenchmarkOutput, ATimeThatCannotBeOneFailsItsCase) {
  EXPECT_THAT(parsed("a: 0 ms\nb: nan ms\nc: -1 ms\nd: inf s"),
              ElementsAre(HasSubstr("a ! "), HasSubstr("b ! "), HasSubstr("c ! "), HasSubstr("d ! ")));
}

TEST(BenchmarkOutput, GoogleBenchmarksJson) {
  EXPECT_THAT(parsed(R"(loading {model}
{
  "context": {"host_name": "NaN \" }"},
  "benchmarks": [
    {"name": "copy/8", "run_name": "copy/8", "real_time": 2000, "time_unit": "ns", "rate": NaN},
    {"name": "copy/8", "run_name": "copy/8", "real_time": 4000, "time_unit": "ns", "rate": -Infinity},
    {"name": "copy/8_mean", "run_name": "copy/8", "aggregate_name": "mean", "real_time": 3000, "time_unit": "ns"},
    {"name": "copy/8_median", "run_name": "copy/8", "aggregate_name": "median", "real_time": 3000, "time_unit": "ns"},
    {"name": "copy_BigO", "run_name": "copy", "aggregate_name": "BigO", "real_coefficient": 1},
    {"name": "NaN_median", "run_name": "NaN", "aggregate_name": "median", "real_time": 5, "time_unit": "ms"},
    {"name": "bad", "error_occurred": true, "error_message": "no file", "real_time": 0},
    {"name": "big", "skipped": true, "skip_message": "no memory", "real_time": 0}
  ]
}
total: 3 s)"),
              ElementsAre("copy/8 = 2 4", "NaN = 5000", "bad ! error: no file", "big ! skipped: no memory",
                          "total = 3e+06"));
  EXPECT_THAT(error_of([] { parsed(R"({"context": {}, "benchmarks": [{"name": "cut)"); }), HasSubstr("JSON"));
}

TEST(BenchmarkFile, TheFirstFormatStillReads) {
  const auto benchmark =
      from_json<ProjectBenchmark>(read_json(source_file("tests/data/matrix-benchmark.json")));
  EXPECT_THAT(benchmark, ::testing::FieldsAre("./blur_bench", "./blur_bench --startup", false, 90,
                                              ElementsAre(::testing::Pair("MATRIX_AXIS_CUDA", "13.0"))));
}

TEST(ProjectSource, LeavesOutASearchsResultsButNotTheProjectsOwnSearchJson) {
  const TemporaryFolder folder;
  write_file(folder / "source/data/search.json", R"({"queries": []})");
  write_file(folder / "source/out/search.json", read_file(source_file("tests/data/search-1.json")));
  Store store(folder / "store");
  const fs::path copy = stored_source(store, {.source = folder / "source"}, folder / "m.yaml");
  EXPECT_THAT(list_files_below(copy), ElementsAre(copy / "data/search.json"));
}

class ProjectBench : public ::testing::Test {
 protected:
  workload::CellBench run(const ProjectBenchmark& benchmark, const std::vector<std::string>& dropped = {}) {
    const BuiltCell cell{.cuda_version = "12.4",
                         .library_folder = folder / "lib",
                         .tools_folder = folder / "tools",
                         .dropped = dropped,
                         .benchmark = benchmark};
    write_file(folder / "lib/time", "3 ms\n");
    write_file(folder / "tools/data/name", "from tools");
    return bench_project({cell}, HostBackend(), std::nullopt, {.processes = 3}).at(0);
  }

  TemporaryFolder folder;
};

TEST_F(ProjectBench, EachProcessAddsItsSamples) {
  const GpuRun timed =
      run({.command = R"sh(echo "$(cat data/name): $(cat "$MATRIX_SHIPPED/time")" | tee written)sh",
           .startup = R"(test "$CUDA_MODULE_LOADING" = LAZY && echo 'load: 2 ms' || echo 'Load: 9 ms'
                                          echo "first_call: $CUDA_CACHE_DISABLE ms")"})
          .run;
  EXPECT_THAT(timed.gpu.name, ::testing::StartsWith("CPU"));
  EXPECT_EQ(timed.cases.at(0).name, "from tools");
  EXPECT_EQ(timed.cases.at(0).samples_us.size(), 3);
  EXPECT_EQ(timed.cases.at(0).median_us, 3000);
  EXPECT_THAT(timed.startup, ElementsAre(::testing::FieldsAre("lazy", 2, 1, 0, 0),
                                         ::testing::FieldsAre("eager", 9, 1, 0, 0)));
  EXPECT_FALSE(fs::exists(folder / "tools/written"));
}

TEST_F(ProjectBench, ACaseThatSomeRunsOmitHasNoTime) {
  const GpuRun timed = run({.command = R"(echo 'a: 1 ms'; test -e "$SEEN" || echo 'b: 1 ms'; touch "$SEEN")",
                            .environment = {{"SEEN", folder / "seen"}}})
                           .run;
  EXPECT_EQ(timed.cases.at(0).status, CaseStatus::ok);
  EXPECT_EQ(timed.cases.at(1).reason, "only 1 of 3 runs printed it");
  EXPECT_FALSE(timed.cases.at(1).median_us);
}

TEST_F(ProjectBench, ANoisyCaseGetsMoreProcesses) {
  const auto processes_after = [&](const std::string& first) {
    return run({.command = R"(echo 'a: 1 ms'; test -e "$SEEN" && echo 'b: 100 ms' || echo "b: $FIRST ms"
                              touch "$SEEN")",
                .environment = {{"SEEN", folder / first}, {"FIRST", first}}})
        .run.cases.at(1)
        .samples_us.size();
  };
  EXPECT_EQ(processes_after("100.1"), 3);
  EXPECT_EQ(processes_after("120"), 9);
}

TEST_F(ProjectBench, ADroppedLibraryCannotBeLoadedFromElsewhere) {
  write_file(folder / "tools/empty", "");
  fs::copy_file(matrix_path().parent_path() / "libfake_payload.so", folder / "tools/libnvJitLink.so.12");
  const ProjectBenchmark benchmark{
      .command = R"(LD_PRELOAD=libnvJitLink.so.12 grep -q nvJitLink /proc/self/maps && echo 'loaded: 1 ms' ||
                    echo 'blocked: 1 ms')"};
  EXPECT_EQ(run(benchmark).run.cases.at(0).name, "loaded");
  EXPECT_EQ(run(benchmark, {"libnvJitLink.so.12"}).run.cases.at(0).name, "blocked");
}

TEST_F(ProjectBench, AFailureSaysWhyAndKeepsNoTimes) {
  const workload::CellBench crashed = run({.command = "echo 'a: 1 ms'; echo oops >&2; exit 4"});
  EXPECT_EQ(crashed.failure, "its benchmark exited with status 4: oops");
  EXPECT_THAT(crashed.run.cases, IsEmpty());
  EXPECT_THAT(run({.command = "echo hello"}).failure, HasSubstr("printed no result"));
  EXPECT_THAT(run({.startup = "echo 'a: 1 ms'"}).failure, HasSubstr("'load: 12.5 ms'"));
  EXPECT_THAT(run({.command = "sleep 30", .time_limit_seconds = 0.1}).failure, HasSubstr("time limit"));
}

TEST(Replay, SharesAKernelsTimeAmongItsCallsAndCountsOnlyTheCheckedOnes) {
  CaseResult program;
  program.samples_us = {{1000}};
  program.kernels = {{"conv", 40, 600}, {"relu", 40, 400}};
  ProgramProfile profile;
  profile.calls.resize(2);
  for (ProgramCall& call : profile.calls) call.replay.kernels = {{"conv", 1, 10}};
  profile.calls[0].replay.weight = 2;
  profile.calls[0].replay.error_share = 0.1;
  ProgramProfile other_kernels = profile;
  weigh_calls(program, profile);
  EXPECT_DOUBLE_EQ(profile.calls[0].microseconds, 400);
  EXPECT_DOUBLE_EQ(profile.calls[1].microseconds, 200);
  EXPECT_DOUBLE_EQ(profile.checked_share.value(), 0.4);

  program.kernels = {{"another_conv", 40, 1000}};
  weigh_calls(program, other_kernels);
  EXPECT_EQ(other_kernels.checked_share, std::nullopt);
  EXPECT_THAT(other_kernels.not_checked, HasSubstr("ran none of the kernels"));
}

}  // namespace
}  // namespace matrix::testing
