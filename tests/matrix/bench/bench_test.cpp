#include "matrix/bench/bench.hpp"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <random>

#include "core/formats/json.hpp"
#include "core/gpu/requirements.hpp"
#include "core/results/samples.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "matrix/bench/fake_gpu/behaviour.hpp"
#include "runner/reference.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace bench;
using namespace workload;

namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::Optional;
using ::testing::Pointwise;
using ::testing::SizeIs;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(environment_variable(name)) {
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

// Runs on the host, and notes which cell ran in which mode.
class WatchedBackend final : public Backend {
 public:
  std::string name() const override { return "host"; }
  std::string image() const override { return ""; }
  ProcessResult run(const Job& job) const override {
    const Json file = read_json(job.command.arguments.at(1));
    const fs::path payload = file["payload"].get<std::string>();
    turns.push_back(file["mode"].get<std::string>() + " " + payload.parent_path().filename().string());
    Job changed = job;
    if (before) before(changed);
    ProcessResult result = HostBackend().run(changed);
    if (after) after(result);
    return result;
  }

  mutable std::vector<std::string> turns;
  std::function<void(Job&)> before;
  std::function<void(ProcessResult&)> after;
};

constexpr const char* conv = "input: [1, 2, 4, 4], filter: [2, 2, 3, 3]";

std::string gemm(int k) {
  return fmt::format("op: gemm, m: 20, n: 2, k: {}", k);
}

class Bench : public ::testing::Test {
 protected:
  static fs::path built(const char* name) { return matrix_path().parent_path() / name; }

  // Any shared library can stand for a sub-library.
  void add_library(const fs::path& file) const {
    fs::create_directories((folder / file).parent_path());
    fs::copy_file(built("libfake_payload.so"), folder / file);
  }

  BuiltCell cell(const std::string& id, const std::vector<std::string>& drop = {}) const {
    add_library(id + "/libpayload.so");
    if (drop.empty()) add_library(id + "/libcudnn_heuristic.so.9");
    fs::create_directories(folder / (id + "-tools"));
    fs::create_symlink(built("fake_runner"), folder / (id + "-tools/runner"));
    return {.id = id,
            .cuda_version = "12.4",
            .cudnn_version = "9.1.0",
            .link = {.drop = drop},
            .shipped = {{.name = "libpayload.so"}},
            .library_folder = folder / id,
            .tools_folder = folder / (id + "-tools"),
            .dropped = std::vector<std::string>(drop.size(), "libcudnn_heuristic.so.9")};
  }

  Suite suite_of(const std::vector<std::string>& cases) const {
    std::string yaml = "cases:\n";
    for (size_t i = 0; i < cases.size(); ++i) yaml += fmt::format("- {{name: c{}, {}}}\n", i, cases[i]);
    write_file(folder / "suite.yaml", yaml);
    return read_suite(folder / "suite.yaml");
  }

  workload::CellBench run(const BuiltCell& one, const std::vector<std::string>& cases) const {
    return bench_suite({one}, suite_of(cases), backend, device, options).at(0);
  }

  TemporaryFolder folder;
  WatchedBackend backend;
  GpuDevice device{"GPU-fake", {.name = "Fake", .driver = "580.65.06"}};
  workload::BenchOptions options{.processes = 1, .extra_processes = 0, .startup = false, .together = 1};
};

TEST_F(Bench, CellsTakeTurnsAndKeepEachProcessApart) {
  const auto cells = bench_suite({cell("a"), cell("b")}, suite_of({conv, gemm(8)}), backend, device,
                                 {.processes = 3, .together = 1});
  EXPECT_THAT(backend.turns,
              ElementsAre("survey a", "survey b", "time a", "time b", "time b", "time a", "time a", "time b",
                          "startup a", "startup a", "startup b", "startup b"));
  const GpuRun& timed = cells.at(1).run;
  EXPECT_EQ(timed.gpu.sm, "sm_90");
  EXPECT_THAT(timed.cases.at(0).samples_us, SizeIs(3));
  EXPECT_THAT(timed.cases.at(0).median_us, Optional(fake_gpu::first_choice_us));
  EXPECT_THAT(timed.cases.at(1).median_us, Optional(20));
  EXPECT_THAT(timed.loaded_libraries, ElementsAre("libcudnn_heuristic.so.9", "libpayload.so"));
  ASSERT_THAT(timed.startup, SizeIs(2));
  EXPECT_EQ(timed.startup[1].module_loading, "eager");
  EXPECT_GT(timed.startup[1].load_ms, 0);
}

TEST_F(Bench, OnlyCasesWhoseProcessesDisagreeGetMore) {
  options = {.processes = 3, .extra_processes = 2, .startup = false, .together = 1};
  backend.after = [&](ProcessResult& result) {
    if (backend.turns.size() == 2) result.output = replace_all(result.output, "100.0", "110.0");
  };
  const GpuRun timed = run(cell("a"), {conv, gemm(8)}).run;
  EXPECT_THAT(timed.cases.at(0).samples_us, SizeIs(5));
  EXPECT_THAT(timed.cases.at(1).samples_us, SizeIs(3));
}

TEST_F(Bench, ExtraProcessesEndWhenTheIntervalIsNarrowOrTheCaseIsCostly) {
  options = {.processes = 3, .startup = false, .together = 1};
  const auto processes_with = [&](const std::string& id, const char* seconds, const char* outlier = "101.2") {
    backend.turns.clear();
    backend.after = [&](ProcessResult& result) {
      if (backend.turns.size() == 2) result.output = replace_all(result.output, "100.0", outlier);
      result.output =
          replace_all(result.output, R"("seconds":)", fmt::format(R"("seconds":{},"was":)", seconds));
    };
    return run(cell(id), {conv}).run.cases.at(0).samples_us.size();
  };
  EXPECT_EQ(processes_with("cheap", "0.1"), 5);
  EXPECT_EQ(processes_with("costly", "20"), 3);
  EXPECT_EQ(processes_with("undecidable", "20", "105.0"), 6);
  EXPECT_EQ(processes_with("over-budget", "1", "102.0"), 5);
}

TEST_F(Bench, ACostlyCaseThatNoProcessesWouldSettleGetsNoMore) {
  options = {.processes = 3, .startup = false, .together = 1};
  backend.after = [&](ProcessResult& result) {
    result.output = replace_all(result.output, "100.0", std::to_string(100 + 10 * backend.turns.size()));
    result.output = replace_all(result.output, R"("seconds":)", R"("seconds":20,"was":)");
  };
  EXPECT_THAT(run(cell("a"), {conv, gemm(8)}).run.cases.at(0).samples_us, SizeIs(3));
}

TEST_F(Bench, ACaseSaysIfItsTimeIncludesLaunching) {
  EXPECT_EQ(run(cell("held"), {conv}).run.cases.at(0).includes_launching, std::nullopt);
  backend.after = [](ProcessResult& result) {
    result.output = replace_all(result.output, R"("gated":true)", R"("gated":false)");
  };
  EXPECT_THAT(run(cell("not-held"), {conv}).run.cases.at(0).includes_launching, Optional(true));
}

TEST_F(Bench, EachSampleOfAShortCaseMeetsTheSlowLaunchAsOften) {
  const ScopedVariable slow("FAKE_FOURTH_LAUNCH_US", "2");
  EXPECT_THAT(run(cell("a"), {gemm(8)}).run.cases.at(0).samples_us.at(0), ::testing::Each(20.5));
}

TEST_F(Bench, WhatTheCostOfALaunchExplainsNeedsNoMoreProcesses) {
  options = {.processes = 3, .startup = false, .together = 1};
  backend.before = [&](Job& job) {
    if (backend.turns.size() == 3) job.command.environment["FAKE_LAUNCH_US"] = "0.5";
  };
  const CaseResult found = run(cell("a"), {gemm(8)}).run.cases.at(0);
  EXPECT_THAT(process_times(found), ElementsAre(20, 20.5, 20));
  EXPECT_THAT(found.launch_us, ElementsAre(7, 7.5, 7));
}

TEST_F(Bench, ALongCaseGoesLastAndNeedsNoWarmUpUnlessItLoadsAKernel) {
  const std::string long_case = "op: gemm, m: 60000, n: 1, k: 1";
  const ScopedVariable loading("FAKE_LOADING_US", "900");
  std::vector<int> order;
  backend.before = [&](Job& job) {
    const Json file = read_json(job.command.arguments.at(1));
    order.clear();
    for (const Json& task : file["tasks"]) order.push_back(task["index"].get<int>());
    job.command.environment["FAKE_LAUNCH_LOG"] = folder / "launches";
    write_file(folder / "launches", "");
  };
  const auto long_runs = [&] {
    return std::ranges::count(split(read_file(folder / "launches"), '\n'), "60000");
  };
  EXPECT_THAT(run(cell("a"), {long_case, gemm(8)}).run.cases.at(0).median_us, Optional(60000));
  EXPECT_THAT(order, ElementsAre(1, 0));
  EXPECT_EQ(long_runs(), 1);
  EXPECT_THAT(run(cell("b"), {long_case}).run.cases.at(0).median_us, Optional(60000));
  EXPECT_EQ(long_runs(), 2);
}

// Runners start together here, so the backend notes what happens under a lock.
class Standbys : public Bench {
 protected:
  class Log final : public Backend {
   public:
    std::string name() const override { return "host"; }
    std::string image() const override { return ""; }
    ProcessResult run(const Job& job) const override {
      const Json file = read_json(job.command.arguments.at(1));
      const bool standby = !file["turn"].get<std::string>().empty();
      const std::string id = fs::path(file["payload"].get<std::string>()).parent_path().filename();
      Job watched = job;
      bool began = false;
      watched.command.on_line = [&](std::string_view line) {
        if (contains(line, R"({"ready")")) note("ready");
        if (contains(line, R"({"begin")") && !std::exchange(began, true))
          note(fmt::format("{} {}", standby ? "standby" : file["mode"].get<std::string>(), id));
        if (job.command.on_line) job.command.on_line(line);
      };
      if (standby && change) change(watched, started_++);
      return HostBackend().run(watched);
    }

    mutable std::vector<std::string> events;
    std::function<void(Job&, int)> change;

   private:
    void note(std::string event) const {
      const std::scoped_lock lock(mutex_);
      events.push_back(std::move(event));
    }

    mutable std::mutex mutex_;
    mutable std::atomic<int> started_ = 0;
  };

  // The events after the two surveys.
  std::vector<std::string> timed(size_t together, size_t gpus = 1) {
    const auto cells = bench_suite(
        {cell("a"), cell("b")}, suite_of({conv, gemm(8)}), log, device,
        {.processes = 2, .extra_processes = 1, .startup = false, .together = together, .gpus = gpus});
    for (const workload::CellBench& each : cells) {
      EXPECT_EQ(each.failure, "");
      EXPECT_THAT(process_times(each.run.cases.at(0)), ElementsAre(100, 100));
    }
    return {log.events.begin() + 2, log.events.end()};
  }

  Log log;
};

TEST_F(Standbys, NoneLoadsWhileAnotherIsTimed) {
  EXPECT_THAT(timed(3), ElementsAre("ready", "ready", "ready", "standby a", "standby b", "standby b", "ready",
                                    "ready", "ready", "standby a"));
}

TEST_F(Standbys, GpusThatAreTimedAtOnceShareTheHost) {
  EXPECT_THAT(timed(3, 2), ElementsAre("time a", "time b", "time b", "time a"));
}

TEST_F(Standbys, IfOneCannotStartEachRunnerStartsInItsTurn) {
  log.change = [](Job& job, int number) {
    if (number == 1) job.gpu = "GPU-taken";
  };
  EXPECT_THAT(timed(2), ElementsAre("ready", "time a", "time b", "time b", "time a"));
}

TEST_F(Standbys, OneThatDiesWhileItWaitsIsReplaced) {
  log.change = [](Job& job, int /*number*/) {
    const std::string ready = R"(echo '@matrix {"ready":true}'; flock "${0/job-/turn-}" true; exit 9)";
    job.command.arguments = {"bash", "-c", ready, job.command.arguments.at(1)};
  };
  std::vector<std::string> events = timed(6);
  std::erase(events, "ready");
  EXPECT_THAT(events, ElementsAre("time a", "time b", "time b", "time a"));
}

// The convolution's workspace takes a sixth of the GPU's memory.
TEST_F(Standbys, NoMoreStartThanTheMemoryAllows) {
  EXPECT_THAT(timed(6), ElementsAre("ready", "ready", "ready", "ready", "standby a", "standby b", "standby b",
                                    "standby a"));
}

TEST_F(Bench, ACellKeepsTheFullCellsWinnerIfItRunsTheSameKernels) {
  std::vector<bool> searched;
  backend.after = [&](ProcessResult& result) {
    if (backend.turns.back().starts_with("survey"))
      searched.push_back(!contains(result.output, R"("tried_us":{})"));
  };
  const auto cells =
      bench_suite({cell("full"), cell("again"), cell("lean", {"heuristic"})},
                  suite_of({std::string(conv) + ", search: exhaustive"}), backend, device, options);
  EXPECT_THAT(searched, ElementsAre(true, false, true));
  EXPECT_EQ(cells.at(1).run.cases.at(0).algorithm, "best");
  EXPECT_TRUE(cells.at(1).run.cases.at(0).error_share);
  EXPECT_EQ(cells.at(2).run.cases.at(0).algorithm, "fallback");
}

TEST_F(Bench, LimitsAndSearchDecideTheAlgorithm) {
  const std::string with = std::string(conv) + ", ";
  const auto cases = run(cell("a"), {with + "search: exhaustive", with + "workspace_limit: 32MiB",
                                     with + "free_memory: 16MiB"})
                         .run.cases;
  EXPECT_THAT(cases.at(0).median_us, Optional(fake_gpu::best_us));
  EXPECT_FALSE(cases[0].passed_over);
  for (const CaseResult& limited : {cases.at(1), cases.at(2)}) {
    EXPECT_THAT(limited.median_us, Optional(fake_gpu::fallback_us));
    EXPECT_EQ(limited.passed_over.value().workspace_bytes, fake_gpu::first_choice_workspace);
  }
  EXPECT_EQ(cases[1].passed_over.value().available_bytes, 32 << 20);
  EXPECT_NEAR(cases[2].passed_over.value().available_bytes, 17 << 20, 1 << 20);
}

TEST_F(Bench, ASearchSkipsWhatWasHopelessInACellWithAllKernels) {
  const Suite suite = suite_of({std::string(conv) + ", search: exhaustive"});
  std::vector<bool> tried_fallback;
  // So that the full cell's winner is not simply kept.
  backend.before = [&](Job& job) { job.command.environment["FAKE_KERNEL_PREFIX"] = backend.turns.back(); };
  backend.after = [&](ProcessResult& result) {
    if (backend.turns.back().starts_with("survey"))
      tried_fallback.push_back(contains(result.output, "fallback"));
  };
  BuiltCell linked = cell("static");
  linked.link.cudnn = LinkMode::whole_archive;
  const BuiltCell full = cell("full");
  EXPECT_THAT(bench_suite({full, linked}, suite, backend, device, options).at(1).run.cases.at(0).median_us,
              Optional(fake_gpu::best_us));
  bench_suite({linked, full}, suite, backend, device, options);
  EXPECT_THAT(tried_fallback, ElementsAre(true, false, true, true));
}

TEST_F(Bench, ABadCaseFailsAlone) {
  using namespace fake_gpu;
  const workload::CellBench result =
      run(cell("a"), {gemm(crashes), gemm(hangs) + ", time_limit: 200ms", gemm(is_unsupported),
                      gemm(errs_in_last_element), gemm(writes_nothing), gemm(errs_when_timed),
                      "op: gemm, m: 9000, n: 9000, k: 1", gemm(8)});
  const std::vector<std::pair<CaseStatus, std::string>> expected = {
      {CaseStatus::failed, "killed by signal 9 (Killed): last words"},
      {CaseStatus::failed, "time limit of 0.2 s"},
      {CaseStatus::unsupported, "says no"},
      {CaseStatus::wrong_values, "result element 39 is"},
      {CaseStatus::wrong_values, "nan"},
      {CaseStatus::failed, "while being timed"},
      {CaseStatus::failed, "out of GPU memory"},
      {CaseStatus::ok, ""}};
  EXPECT_EQ(result.failure, "");
  for (size_t i = 0; i < expected.size(); ++i) {
    const CaseResult& found = result.run.cases.at(i);
    EXPECT_EQ(found.status, expected[i].first) << i;
    EXPECT_THAT(found.reason, HasSubstr(expected[i].second));
    EXPECT_EQ(found.median_us.has_value(), found.status == CaseStatus::ok) << i;
  }
}

TEST_F(Bench, TheReferenceAgreesWithAnotherImplementationOnRandomShapes) {
  std::mt19937 random(4);
  const auto from = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  std::vector<std::string> cases{gemm(7) + ", transpose_a: true", gemm(7) + ", transpose_b: true"};
  for (int i = 0; i < 30; ++i) {
    const int groups = from(1, 3);
    std::vector<int> filter{groups * from(1, 2), from(1, 2)};
    std::vector<int> input{from(1, 2), groups * filter[1]}, pad, stride, dilation;
    for (int axis = 0; axis <= i % 3; ++axis) {
      filter.push_back(from(1, 3));
      dilation.push_back(from(1, 2));
      input.push_back((filter.back() - 1) * dilation.back() + from(1, 3));
      pad.push_back(from(0, 1));
      stride.push_back(from(1, 3));
    }
    cases.push_back(fmt::format(
        "input: {}, filter: {}, pad: {}, stride: {}, dilation: {}, groups: {}, flip: {}, layout: "
        "channels_{}, "
        "pass: [fwd, dgrad, wgrad]",
        input, filter, pad, stride, dilation, groups, from(0, 1) == 1, from(0, 1) == 1 ? "last" : "first"));
  }
  options.processes = 0;
  const auto results = run(cell("a"), cases).run.cases;
  ASSERT_THAT(results, SizeIs(92));
  for (const CaseResult& result : results) {
    EXPECT_LT(result.error_share.value_or(1), 0.01) << result.description << ": " << result.reason;
  }
}

TEST_F(Bench, TheReferenceAgreesOnEpiloguesBatchesAndUnevenPadding) {
  const GpuRun timed =
      run(cell("a"),
          {fmt::format("{}, api: graph, pad_end: [2, 1], pass: [fwd, dgrad, wgrad]", conv),
           fmt::format("{}, bias: true, activation: relu, beta: 0.5, layout: [channels_first, channels_last]",
                       conv),
           gemm(8) + ", batch_count: 3, transpose_b: true, beta: 2, bias: true"})
          .run;
  ASSERT_THAT(timed.cases, SizeIs(6));
  for (const CaseResult& result : timed.cases)
    EXPECT_EQ(result.status, CaseStatus::ok) << result.name << result.reason;
}

TEST_F(Bench, AttentionIsCheckedInItsOutputAndEachGradient) {
  const std::string heads =
      "op: attention, dtype: bf16, batch: 2, heads: 4, kv_heads: 2, q_length: 9, head_size: 8, ";
  const GpuRun right =
      run(cell("a"),
          {heads +
               "kv_length: 12, pass: [fwd, bwd], mask: [none, causal, padding, bias], order: [bhsd, sbhd]",
           heads + "pass: bwd, mask: bias, mask_per_head: true, scores: [-126, -124], order: bshd"})
          .run;
  ASSERT_THAT(right.cases, SizeIs(17));
  for (const CaseResult& result : right.cases) {
    EXPECT_EQ(result.status, CaseStatus::ok) << result.name << result.reason;
    EXPECT_THAT(result.error_share, Optional(::testing::Gt(0)));
    EXPECT_THAT(result.compile_ms, Optional(fake_gpu::compile_seconds * 1000));
  }

  std::vector<std::string> faulty;
  for (int fault = fake_gpu::errs_in_dq; fault <= fake_gpu::ignores_mask; ++fault) {
    faulty.push_back(fmt::format("{}kv_length: {}, mask: causal, pass: bwd", heads, fault));
  }
  std::vector<std::string> reasons;
  for (const CaseResult& result : run(cell("b"), faulty).run.cases) {
    EXPECT_EQ(result.status, CaseStatus::wrong_values) << result.name;
    reasons.push_back(result.reason);
  }
  EXPECT_THAT(reasons, ElementsAre(HasSubstr("query gradient element"), HasSubstr("key gradient element"),
                                   HasSubstr("value gradient element"),
                                   "1 of the 576 elements of the query gradient are not finite",
                                   HasSubstr("should be")));
}

TEST_F(Bench, AnInterruptKeepsTheFinishedProcesses) {
  backend.before = [&](Job& /*job*/) {
    if (backend.turns.size() == 6) throw Interrupted{};
  };
  std::vector<workload::CellBench> kept;
  try {
    bench_suite({cell("a"), cell("b")}, suite_of({gemm(8)}), backend, device,
                {.processes = 3, .together = 1});
  } catch (const workload::TimingInterrupted& interrupted) {
    kept = interrupted.cells;
  }
  ASSERT_THAT(kept, SizeIs(2));
  EXPECT_THAT(kept[0].run.cases.at(0).samples_us, SizeIs(1));
  EXPECT_THAT(kept[1].run.cases.at(0).samples_us, SizeIs(2));
  EXPECT_THAT(kept[0].run.cases.at(0).median_us, Optional(20));
  EXPECT_THAT(kept[0].run.warnings, Contains("the run was interrupted after 1 round of timing"));
}

TEST_F(Bench, ASystemCopyCannotStandInForADroppedLibrary) {
  add_library("system/libcudnn_heuristic.so.9");
  const ScopedVariable path("LD_LIBRARY_PATH", folder / "system");
  const BuiltCell lean = cell("lean", {"heuristic"});
  const workload::CellBench result = run(lean, {conv});
  EXPECT_EQ(result.failure, "");
  EXPECT_THAT(result.run.cases.at(0).median_us, Optional(fake_gpu::fallback_us));
  EXPECT_THAT(result.run.absent_libraries, ElementsAre("libcudnn_heuristic"));

  // The loader's own search, as for a library that another one names.
  backend.before = [](Job& job) { job.command.environment["LD_PRELOAD"] = "libcudnn_heuristic.so.9"; };
  EXPECT_THAT(run(lean, {conv}).run.loaded_libraries, ElementsAre("libpayload.so"));
}

TEST_F(Bench, NorForADroppedLibraryOfTheToolkit) {
  add_library("system/libnvJitLink.so.12");
  const ScopedVariable path("LD_LIBRARY_PATH", folder / "system");
  backend.before = [](Job& job) { job.command.environment["LD_PRELOAD"] = "libnvJitLink.so.12"; };
  BuiltCell lean = cell("lean");
  EXPECT_THAT(run(lean, {conv}).failure, HasSubstr("loaded libnvJitLink.so.12 from outside"));
  lean.dropped = {"libnvJitLink.so.12"};
  const workload::CellBench result = run(lean, {conv});
  EXPECT_EQ(result.failure, "");
  EXPECT_THAT(result.run.loaded_libraries, ElementsAre("libcudnn_heuristic.so.9", "libpayload.so"));
}

TEST_F(Bench, AForeignLibraryFailsTheCell) {
  add_library("system/libcublas.so.12");
  backend.before = [&](Job& job) {
    job.command.environment["LD_PRELOAD"] = folder / "system/libcublas.so.12";
  };
  const workload::CellBench result = run(cell("a"), {conv});
  EXPECT_THAT(result.failure, HasSubstr("loaded libcublas.so.12 from outside"));
  EXPECT_THAT(result.run.cases, IsEmpty());
}

TEST_F(Bench, ABrokenCellFailsAndABrokenGpuDoesNot) {
  const BuiltCell broken = cell("broken");
  write_file(broken.payload(), std::string(1000, 'x'));
  EXPECT_THAT(run(broken, {conv}).failure, ::testing::StartsWith("libpayload.so: invalid ELF"));
  fs::remove(broken.runner());
  EXPECT_THAT(run(broken, {conv}).failure, HasSubstr("cannot run 'runner'"));

  const BuiltCell sound = cell("sound");
  device.uuid = "GPU-gone";
  const workload::CellBench no_device = run(sound, {conv});
  EXPECT_EQ(no_device.failure, "");
  EXPECT_THAT(no_device.run.not_run_reason, HasSubstr("no CUDA-capable device"));
  device.gpu.driver = "470.57.02";
  EXPECT_THAT(run(sound, {conv}).run.not_run_reason, HasSubstr("needs driver 525.60.13"));
}

TEST_F(Bench, ABusyGpuIsNoticed) {
  backend.after = [](ProcessResult& result) {
    result.output = replace_all(result.output, R"("other_processes":0)", R"("other_processes":1)");
    result.output = replace_all(result.output, R"("utilization_percent":0)", R"("utilization_percent":80)");
  };
  EXPECT_THAT(run(cell("a"), {conv}).run.warnings,
              AllOf(Contains(HasSubstr("another process")), Contains(HasSubstr("80% busy"))));
}

TEST_F(Bench, FindsTheGpusThatAreVisible) {
  write_file(folder / "nvidia-smi", R"(#!/bin/sh
case $1 in
-L) printf 'GPU 0: A (UUID: GPU-aa)\nGPU 1: B (UUID: GPU-bb)\n  MIG 1g.5gb     Device  0: (UUID: MIG-cc)\n' ;;
*) printf '0, GPU-aa, NVIDIA H200, 580.1, 143771, 1980, 3201, 9.0\n1, GPU-bb, A100, 580.1, 4, [N/A], 1, 8.0\n' ;;
esac
)");
  fs::permissions(folder / "nvidia-smi", fs::perms::owner_all);
  const ScopedVariable path("PATH", folder.path());
  const auto visible = [](const char* names) {
    const ScopedVariable variable("CUDA_VISIBLE_DEVICES", names);
    return find_gpus();
  };
  const auto devices = visible("1, GPU-a,7,0").devices;
  ASSERT_THAT(devices, SizeIs(2));
  EXPECT_EQ(devices[0].uuid, "MIG-cc");
  EXPECT_EQ(devices[0].gpu.name, "A100 MIG 1g.5gb");
  EXPECT_EQ(devices[1].gpu.sm, "sm_90");
  EXPECT_EQ(devices[1].gpu.memory_bytes, uint64_t{143771} << 20);
  EXPECT_THAT(visible("").reason, HasSubstr("hides every GPU"));
  EXPECT_THAT(visible("-1,0").devices, IsEmpty());
  write_file(folder / "nvidia-smi", "#!/bin/sh\necho No devices were found\nexit 6\n");
  fs::permissions(folder / "nvidia-smi", fs::perms::owner_all);
  EXPECT_THAT(find_gpus().reason, HasSubstr("status 6: No devices were found"));
  EXPECT_THAT(why_cannot_run({.name = "V100", .sm = "sm_70", .driver = "580.65.06"}, "13.0"),
              HasSubstr("sm_75"));
}

// The expected values follow cuDNN's documented equations, for one unit whose every weight is 0.5.
TEST(Reference, RecurrentCellsFollowTheirEquations) {
  using reproducer::RnnCell;
  const auto output = [](RnnCell cell, int directions) {
    const reproducer::Rnn rnn{.cell = cell,
                              .input_size = 1,
                              .hidden_size = 1,
                              .layers = 1,
                              .sequence = 2,
                              .directions = directions};
    return rnn_output(rnn, {.values = {0.5}}, reproducer::RnnLayout(16), {1, -1});
  };
  const auto near = [](const std::vector<double>& values) { return Pointwise(DoubleNear(1e-6), values); };
  EXPECT_THAT(output(RnnCell::relu, 2), near({1.5, 1.75, 1.25, 0.5}));
  EXPECT_THAT(output(RnnCell::tanh, 1), near({0.9051483, 0.7409462}));
  EXPECT_THAT(output(RnnCell::lstm, 1), near({0.5143859, 0.5002008}));
  EXPECT_THAT(output(RnnCell::gru, 1), near({0.1618546, 0.2315733}));
}

TEST(Reference, NarrowTypesDecodeExactly) {
  using reproducer::Type;
  const auto decoded = [](Type type, uint16_t bits) {
    return decode(type, reinterpret_cast<const unsigned char*>(&bits));
  };
  EXPECT_EQ(decoded(Type::fp16, 0xC100), -2.5);
  EXPECT_EQ(decoded(Type::fp16, 0x0001), 0x1p-24);
  EXPECT_EQ(decoded(Type::bf16, 0x3FC0), 1.5);
  const auto exact = make_pattern(reproducer::Role::x, Type::fp64, 1).values;
  EXPECT_THAT(make_pattern(reproducer::Role::x, Type::fp16, 1).values, Pointwise(DoubleNear(0x1p-11), exact));
}

}  // namespace
}  // namespace matrix::testing
