#include <random>
#include <thread>

#include <SQLiteCpp/SQLiteCpp.h>

#include "ci/gates/gate_output.hpp"
#include "ci/history/history_trends.hpp"
#include "ci/history/steps.hpp"
#include "ci/history/trends_text.hpp"
#include "core/formats/json.hpp"
#include "core/results/samples.hpp"
#include "core/system/files.hpp"
#include "testing/errors.hpp"
#include "testing/made_up_results.hpp"
#include "testing/source_tree.hpp"

namespace matrix::testing {

using namespace ci;

namespace {

using ::testing::SizeIs;
using Times = std::vector<double>;
constexpr auto create = HistoryFile::IfMissing::create;

// For each case, what each of 40 processes measured on an H200.
std::vector<Times> real_process_times() {
  const Json sample = read_json(source_file("tests/data/h200-process-times.json"));
  std::vector<Times> cases;
  for (const Json& times : sample.at("microseconds")) cases.push_back(from_json<Times>(times));
  return cases;
}

// As a run stores it: the median of three processes, here drawn from the real ones.
Times hundred_runs(const Times& real, std::mt19937& random) {
  const auto draw = [&] { return real[random() % real.size()]; };
  Times runs;
  for (int run = 0; run < 100; ++run) runs.push_back(median({draw(), draw(), draw()}));
  return runs;
}

void scale(Times& runs, size_t first, size_t end, double factor) {
  for (size_t run = first; run < end; ++run) runs[run] *= factor;
}

std::vector<size_t> places_of_steps(const Times& runs) {
  std::vector<size_t> places;
  for (const Step& step : steps_in_times(runs)) places.push_back(step.first);
  return places;
}

TEST(Steps, FivePercentIsPlacedAtItsRunInRealNoise) {
  constexpr int trials = 200;
  std::mt19937 random(9);
  const std::vector<Times> cases = real_process_times();
  ASSERT_THAT(cases, SizeIs(12));
  for (const Times& real : cases) {
    int false_alarms = 0;
    int placed = 0;
    int off_by_one = 0;
    for (int trial = 0; trial < trials; ++trial) {
      Times runs = hundred_runs(real, random);
      false_alarms += places_of_steps(runs).empty() ? 0 : 1;
      const size_t first = runs_to_confirm + random() % (runs.size() - 2 * runs_to_confirm + 1);
      scale(runs, first, runs.size(), 1.05);
      const std::vector<size_t> places = places_of_steps(runs);
      placed += places == std::vector{first} ? 1 : 0;
      off_by_one += places == std::vector{first - 1} || places == std::vector{first + 1} ? 1 : 0;
    }
    fmt::print("{:.1f} µs: {} false alarms; of {} steps, {} placed and {} off by one run\n", median(real),
               false_alarms, trials, placed, off_by_one);
    EXPECT_EQ(false_alarms, 0);
    // Below this, 5% is within the half microsecond that counts as no change.
    if (median(real) > 10) {
      EXPECT_EQ(placed + off_by_one, trials);
      // Noise can put the run beside a step half way between the two levels.
      EXPECT_LE(off_by_one, 1);
    }
  }
}

TEST(Steps, SpikesAreNotStepsAndAMendedRegressionIsTwo) {
  std::mt19937 random(9);
  Times runs = hundred_runs(real_process_times().at(3), random);
  for (const size_t spike : {0, 20, 21, 38, 70, 99}) runs[spike] *= 1.5;
  EXPECT_THAT(places_of_steps(runs), IsEmpty());
  scale(runs, 40, 46, 1.05);
  EXPECT_THAT(places_of_steps(runs), ElementsAre(40, 46));
}

TEST(Steps, LoudNoiseRaisesNoAlarm) {
  std::mt19937 random(9);
  for (int trial = 0; trial < 200; ++trial) {
    Times runs;
    for (int run = 0; run < 100; ++run) runs.push_back(100 + static_cast<double>(random() % 1000) / 100);
    ASSERT_THAT(places_of_steps(runs), IsEmpty());
  }
}

class History : public ::testing::Test {
 protected:
  static Results night(int day) { return made_up_results(fmt::format("2027-01-{:02}T03:00:00Z", day)); }

  TemporaryFolder folder;
  fs::path file = folder / "history.sqlite";
};

TEST_F(History, SaysWhenEachStepBeganAndWhatChangedThen) {
  HistoryFile history(file, create);
  // Out of order, as when old runs are added later.
  for (int day = 12; day >= 1; --day) {
    Results results = night(day);
    CellResult& cell = results.cells[1];
    if (day >= 4) cell.size->shipped_bytes = cell.size->files[0].bytes = 190'000'000;
    if (day >= 4) cell.provenance.link_line += " -Wl,--whole-archive";
    if (day >= 8) cell.timings = {made_up_run("NVIDIA H100", 105)};
    if (day >= 8) cell.timings[0].gpu.driver = "580.65";
    cell.timings[0].cases[0].algorithm = day >= 8 ? "eng1" : "eng7";
    if (day >= 6) results.cells[0].timings = {made_up_run("NVIDIA A100", 300)};
    EXPECT_TRUE(history.add(results));
    EXPECT_FALSE(history.add(results));
  }
  const Trends trends = trends_of(history, {});
  EXPECT_THAT(trends.steps, SizeIs(2));
  EXPECT_THAT(trends_text(trends, false),
              HasSubstr("12 runs from 2027-01-01T03:00:00Z to 2027-01-12T03:00:00Z, with 2 step changes.\n\n"
                        "Run 5, 2027-01-08T03:00:00Z: driver 550.54 → 580.65\n"
                        "  static, conv on NVIDIA H100: 100.0 µs → 105.0 µs (+5.0%); No cause was "
                        "found. It ran eng1, where "
                        "the earlier run ran eng7.\n\n"
                        "Run 9, 2027-01-04T03:00:00Z: link line gained -Wl,--whole-archive\n"
                        "  static, size: 100.0 MB → 190.0 MB (+90.0 MB); libpayload.so +90.0 MB\n"));
  EXPECT_THAT(trends_of(history, {.last_runs = 9}).steps, SizeIs(1));
  EXPECT_THAT(trends_of(history, {.cell = "dyn*"}).steps, IsEmpty());
}

TEST_F(History, ACaseThatMissesARunDoesNotCountItsMoveTwice) {
  HistoryFile history(file, create);
  for (int day = 1; day <= 3; ++day) {
    Results results = night(day);
    GpuRun& run = results.cells[1].timings[0] = made_up_run("NVIDIA H100", day == 1 ? 100 : 300);
    if (day != 2) run.cases.emplace_back(run.cases[0]).name = "gemm";
    history.add(results);
  }
  EXPECT_THAT(trends_text(trends_of(history, {}), true), HasSubstr("| 3 | 2 cases | 3.00× |"));
}

TEST_F(History, ACellKeepsItsPastWhenItsAxesChangeOrder) {
  HistoryFile history(file, create);
  for (int day = 1; day <= 4; ++day) {
    Results results = night(day);
    if (day >= 3) results.cells[1].id = "reordered";
    if (day >= 3) results.cells[1].size->shipped_bytes *= 2;
    history.add(results);
  }
  const Trends trends = trends_of(history, {});
  ASSERT_THAT(trends.steps, SizeIs(1));
  EXPECT_EQ(trends.series[trends.steps[0].series].cell, "reordered");
  EXPECT_THAT(trends.series[trends.steps[0].series].values, ElementsAre(1e8, 1e8, 2e8, 2e8));
}

TEST_F(History, WritersAtOnceLoseNothing) {
  {
    std::vector<std::jthread> writers;
    for (int day = 1; day <= 6; ++day)
      writers.emplace_back([&, day] { HistoryFile(file, create).add(night(day)); });
  }
  EXPECT_THAT(HistoryFile(file, create).runs("nightly", 100), SizeIs(6));
}

TEST_F(History, LeavesOtherFilesAlone) {
  const auto open = [&] { HistoryFile(file, create).add(night(1)); };
  write_file(file, "my notes, which are no database");
  EXPECT_THAT(error_of(open), HasSubstr("history.sqlite: file is not a database"));
  EXPECT_EQ(read_file(file), "my notes, which are no database");
  fs::remove(file);
  SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE).exec("CREATE TABLE mine (a)");
  EXPECT_THAT(error_of(open), HasSubstr("not a history"));
  fs::remove(file);
  open();
  SQLite::Database(file, SQLite::OPEN_READWRITE).exec("PRAGMA user_version = 3");
  EXPECT_THAT(error_of(open), HasSubstr("has format 3"));
}

class Nights : public History {
 protected:
  // Stores the run and applies the default gates, as `run --check --history` does.
  bool passes(Results results) {
    results.created = fmt::format("2027-01-01T00:{:02}:{:02}Z", count_ / 60, count_ % 60);
    ++count_;
    history.add(results);
    const GateReport report = apply_gates(results, {past_of(history, results)});
    said = gates_text(report, false);
    return report.passed;
  }

  static Results taking(double microseconds, uint64_t bytes = 100'000'000) {
    Results results = made_up_results();
    results.cells[1].timings = {made_up_run("NVIDIA H100", microseconds)};
    results.cells[1].size->shipped_bytes = bytes;
    return results;
  }

  HistoryFile history{file, create};
  std::string said;

 private:
  int count_ = 0;
};

TEST_F(Nights, ARegressionFailsUntilItIsFixedOrAccepted) {
  ASSERT_TRUE(passes(taking(100)));
  for (const Results& worse : {taking(200), taking(100, 102'000'000)}) {
    for (int retry = 0; retry < 20; ++retry) ASSERT_FALSE(passes(worse)) << retry;
    EXPECT_TRUE(passes(taking(100))) << said;
  }
  ASSERT_FALSE(passes(taking(200, 200'000'000)));
  EXPECT_THAT(said, HasSubstr("--accept 44 --reason"));
  history.accept(44, "a new model");
  EXPECT_TRUE(apply_gates(history.results_of(44), {past_of(history, history.results_of(44))}).passed);
  EXPECT_TRUE(passes(taking(200, 200'000'000))) << said;
  EXPECT_FALSE(passes(taking(220, 200'000'000)));
  EXPECT_THAT(trends_text(trends_of(history, {}), false),
              HasSubstr("Run 44 of 2027-01-01T00:00:43Z: a new model"));
}

TEST_F(Nights, WhatWentMissingStaysMissingOnARetry) {
  Results whole = taking(100);
  auto& cases = whole.cells[1].timings[0].cases;
  cases.emplace_back(cases[0]).name = "gemm";
  Results unbuilt = whole;
  unbuilt.cells[1].status = CellStatus::failed;
  Results untimed = whole;
  untimed.cells[1].timings.clear();
  ASSERT_TRUE(passes(whole));
  for (const Results& worse : {taking(100), unbuilt, untimed}) {
    for (int retry = 0; retry < 2; ++retry) EXPECT_FALSE(passes(worse));
  }
  history.accept(2, "gemm is gone");
  EXPECT_TRUE(passes(taking(100))) << said;
  // If it comes back, it is held to what it was.
  cases[1].samples_us = made_up_run("", 1000).cases[0].samples_us;
  EXPECT_FALSE(passes(whole));
}

TEST_F(Nights, AKernelThatWasAddedLaterIsGuardedToo) {
  const auto with = [](const std::string& names, uint64_t count) {
    Results results = taking(100);
    results.kernel_lists["list"] = names;
    results.cells[1].size->files[0].kernel_groups = {{{{"sm_90"}, count, {}, "list"}}};
    return results;
  };
  EXPECT_TRUE(passes(with("a", 1)) && passes(with("a\nb", 2)));
  for (int retry = 0; retry < 2; ++retry) EXPECT_FALSE(passes(with("a\nc\nd", 3)));
  EXPECT_TRUE(passes(with("a\nb\nc\nd", 4))) << said;
}

TEST_F(Nights, StepsThatEachPassAddUp) {
  for (int night = 0; night < 5; ++night) ASSERT_TRUE(passes(taking(100)));
  for (int night = 1; night <= 20; ++night) {
    ASSERT_EQ(passes(taking(100 * std::pow(1.04, night))), night == 1) << night;
    if (night > 1) {
      ASSERT_THAT(said, HasSubstr("it began with run 6 of")) << night;
    }
  }
  history.accept(25, "slower");
  const double time = 100 * std::pow(1.04, 20);
  EXPECT_TRUE(passes(taking(time, 100'600'000)));
  EXPECT_FALSE(passes(taking(time, 101'200'000)));
  EXPECT_THAT(said, HasSubstr("it began with run 26 of"));
}

TEST_F(Nights, AnImprovementBecomesTheLevelButALuckyNightDoesNot) {
  for (const double time : {100, 96, 104, 100}) ASSERT_TRUE(passes(taking(time))) << time;
  for (const double time : {96, 96, 96}) ASSERT_TRUE(passes(taking(time)));
  EXPECT_FALSE(passes(taking(104)));
  EXPECT_TRUE(passes(taking(50)));
  for (int retry = 0; retry < 2; ++retry) EXPECT_FALSE(passes(taking(90)));
  history.accept(1, "run 9 was a fluke");
  EXPECT_TRUE(passes(taking(100))) << said;
}

TEST_F(Nights, RealNoiseRaisesNoAlarm) {
  const std::vector<Times> real = real_process_times();
  std::mt19937 random(9);
  for (int night = 0; night < 100; ++night) {
    Results results = made_up_results();
    for (CellResult& cell : results.cells) {
      std::vector<CaseResult>& cases = cell.timings[0].cases;
      cases.assign(real.size(), {.description = "conv", .status = CaseStatus::ok, .error_share = 0.1});
      for (int process = 0; process < 3; ++process) {
        const size_t drawn = random() % real[0].size();
        for (size_t i = 0; i < real.size(); ++i) {
          cases[i].name = std::to_string(i);
          cases[i].samples_us.push_back({real[i][drawn]});
        }
      }
    }
    ASSERT_TRUE(passes(results)) << night << said;
  }
}

TEST_F(History, ARunOfAnEarlierReleaseIsKnownAndIsTheLevel) {
  SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec(read_file(source_file("tests/data/history-1.sql")));
  const std::string stored = read_file(file);
  HistoryFile history(file, create);
  Results last = history.results_of(2);
  EXPECT_EQ(history.find(last), 2);
  EXPECT_FALSE(history.add(last));
  EXPECT_EQ(past_of(history, last).runs.at(0).results.created, history.results_of(1).created);
  EXPECT_EQ(read_file(file), stored);
  // The step from run 1 to run 2 was the new level in that release, and stays so.
  last.created = "2099-01-01T00:00:00Z";
  history.add(last);
  EXPECT_TRUE(apply_gates(last, {past_of(history, last)}).passed);
}

TEST_F(History, ReadsFormat2) {
  SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec(read_file(source_file("tests/data/history-2.sql")));
  const HistoryFile history(file, HistoryFile::IfMissing::refuse);
  const Trends trends = trends_of(history, {});
  ASSERT_THAT(trends.runs, SizeIs(2));
  EXPECT_EQ(trends.runs[1].accepted, "a larger table");
  EXPECT_TRUE(apply_gates(history.results_of(2), {past_of(history, history.results_of(2))}).passed);
}

TEST_F(History, ReadsAndExtendsFormat1) {
  SQLite::Database(file, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec(read_file(source_file("tests/data/history-1.sql")));
  HistoryFile history(file, create);
  Results next = history.results_of(2);
  next.created = "2099-01-01T00:00:00Z";
  history.add(next);
  const Trends trends = trends_of(history, {});
  ASSERT_THAT(trends.steps, SizeIs(1));
  EXPECT_EQ(trends.steps[0].cause, "cuDNN 8.9.7 → 9.1.0");
  EXPECT_THAT(trends.series.back().values, ElementsAre(100, 100, 100));
}

}  // namespace
}  // namespace matrix::testing
