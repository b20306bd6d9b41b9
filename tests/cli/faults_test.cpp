// What goes wrong around a run: signals, the disk, the store, the linker and the engine.
#include <csignal>
#include <random>
#include <thread>

#include "cli/mirror.hpp"
#include "matrix/provision/engine.hpp"

namespace matrix::testing {

using namespace plan;
using namespace provision;

namespace {

using Clock = std::chrono::steady_clock;

void write_program(const fs::path& file, const std::string& text) {
  write_file(file, text);
  fs::permissions(file, fs::perms::owner_exec, fs::perm_options::add);
}

// Does what $FAULT says when it comes to the static link.
constexpr const char* faulty_compiler = R"(#!/bin/sh
case "$*" in *--start-group*) eval "$FAULT" ;; esac
exec g++ "$@" -O0
)";

// These share one store, which keeps the compiled reproducer: most of a run's time. CTest runs one at a time.
class Faults : public WithMirror {
 protected:
  void SetUp() override {
    WithMirror::SetUp();
    if (IsSkipped()) return;
    const fs::path shared = fixture / "faults";
    fs::create_directories(shared);
    if (!fs::exists(shared / "c++") || read_file(shared / "c++") != faulty_compiler)
      write_program(shared / "c++", faulty_compiler);
    store = shared / "store";
    environment["CXX"] = shared / "c++";
    write_matrix(
        "axes: {cuda: 11.8, cudnn: 9.10.1, link: [dynamic, plain]}\nlinks: {plain: {cudnn: "
        "static}}\nbackend: host");
    forget_all_but_objects();
    expected = run_to_the_end();
    forget_all_but_objects();
  }

  void forget_all_but_objects() const {
    for (const auto& kind : list_folder(store)) {
      if (kind.filename() != "objects" && kind.filename() != "locks") fs::remove_all(kind);
    }
  }

  std::string run_to_the_end() const {
    const auto result = matrix("run");
    EXPECT_EQ(result.status, 0) << result.errors;
    return cells_of(result).dump();
  }

  // Returns once the static link has begun. It goes on when the file `go` appears.
  void start_and_hold(std::optional<Background>& run) {
    Command held = command("run");
    held.environment["FAULT"] =
        fmt::format("echo $$ >{0}/linking; until [ -e {0}/go ]; do sleep 0.02; done", folder.path().string());
    run.emplace(held);
    wait_until([&] { return fs::exists(folder / "linking") && fs::file_size(folder / "linking") > 0; });
  }

  // Nothing where the test may not mount.
  std::optional<ProcessResult> run_after_mounting(const std::string& mount) const {
    const std::vector<std::string> unshare = {
        "unshare", "--mount", "--map-root-user", "sh", "-c", mount + R"( && exec "$@")", store};
    Command probe{unshare};
    probe.arguments.emplace_back("true");
    if (!find_program("unshare") || !run_process(probe).ok()) return std::nullopt;
    Command run = command("run");
    run.arguments.insert(run.arguments.begin(), unshare.begin(), unshare.end());
    return run_process(run);
  }

  std::string expected;
};

TEST_F(Faults, ARunKilledAnywhereResumesToTheSameResults) {
  const auto started = Clock::now();
  run_to_the_end();
  const std::chrono::duration<double> whole_run = Clock::now() - started;
  std::mt19937 random(50153);
  for (int trial = 0; trial < 50; ++trial) {
    forget_all_but_objects();
    Background run(command("run"));
    std::this_thread::sleep_for(whole_run * std::uniform_real_distribution()(random));
    run.signal(SIGKILL);
    run.wait();
    EXPECT_EQ(read_json(folder / "out/results.json")["cells"].dump(), expected) << "trial " << trial;
    ASSERT_EQ(run_to_the_end(), expected) << "trial " << trial;
  }
}

TEST_F(Faults, CtrlCEndsTheLinkerAndKeepsTheEarlierReport) {
  const std::string report = read_file(folder / "out/report.html");
  std::optional<Background> run;
  start_and_hold(run);
  run->signal(SIGINT);
  EXPECT_EQ(run->wait().status, exit_interrupted);
  EXPECT_NE(kill(std::stoi(read_file(folder / "linking")), 0), 0);
  // Only the logs of the interrupted builds are left.
  EXPECT_FALSE(unfinished_entries().empty());
  for (const fs::path& entry : unfinished_entries())
    EXPECT_EQ(list_folder(entry), std::vector{entry / "build.log"});
  EXPECT_EQ(read_file(folder / "out/report.html"), report);
}

TEST_F(Faults, ALinkerKilledForMemoryFailsOnlyItsCell) {
  const std::string report = read_file(folder / "out/report.html");
  environment["FAULT"] = "kill -9 $$";
  const auto result = matrix("run");
  EXPECT_EQ(result.status, exit_environment_failed);
  EXPECT_EQ(cells_of(result)[0]["status"], "ok");
  EXPECT_THAT(cells_of(result)[1]["reason"].dump(), HasSubstr("out of memory"));
  matrix("run");
  EXPECT_EQ(read_file(folder / "out/earlier/1/report.html"), report);
}

TEST_F(Faults, ADamagedEntryIsMadeAgain) {
  run_to_the_end();
  for (const char* kind : {"packages", "payloads", "measures"}) {
    auto files = list_files_below(list_folder(store / kind).at(0));
    write_file(files.back(), std::string(fs::file_size(files.back()), 'x'));
  }
  const auto result = matrix("run");
  EXPECT_THAT(result.errors, HasSubstr("is damaged"));
  EXPECT_EQ(cells_of(result).dump(), expected);
}

TEST_F(Faults, TwoRunsShareAStoreAndItsWork) {
  const size_t before = server->lines().size();
  Background other(command("run"));
  EXPECT_EQ(run_to_the_end(), expected);
  EXPECT_EQ(cells_of(other.wait()).dump(), expected);
  const auto lines = server->lines();
  EXPECT_EQ(std::count_if(lines.begin() + static_cast<ptrdiff_t>(before), lines.end(),
                          [](const auto& line) { return contains(line, ".tar.xz"); }),
            3);
}

TEST_F(Faults, GcLeavesWhatARunUses) {
  std::optional<Background> run;
  start_and_hold(run);
  const auto collected = run_matrix({"gc", "--max-size", "0"}, {{"MATRIX_CACHE", store}});
  EXPECT_THAT(collected.output, HasSubstr("a running job uses it"));
  write_file(folder / "go", "");
  EXPECT_EQ(cells_of(run->wait()).dump(), expected);
}

TEST_F(Faults, AFullDiskIsNamed) {
  const auto result = run_after_mounting(R"(mount -t tmpfs -o size=2m none "$0")");
  if (!result) GTEST_SKIP() << "this user may not mount a file system";
  EXPECT_EQ(result->status, exit_environment_failed);
  EXPECT_THAT(result->errors, AllOf(HasSubstr("whose disk has 2.1 MB free"), HasSubstr("matrix gc")));
  // The bytes suffice, so this disk fills only during the run.
  const auto later = run_after_mounting(R"(mount -t tmpfs -o size=8g,nr_inodes=40 none "$0")");
  EXPECT_THAT(later.value().errors, AllOf(HasSubstr("is full"), HasSubstr("matrix gc")));
}

TEST_F(Faults, AReadOnlyStoreServesWhatItHas) {
  const std::string mount = R"(mount --bind -o ro "$0" "$0")";
  const auto lacking = run_after_mounting(mount);
  if (!lacking) GTEST_SKIP() << "this user may not mount a file system";
  EXPECT_THAT(lacking->errors, HasSubstr("is read-only"));
  run_to_the_end();
  EXPECT_EQ(cells_of(*run_after_mounting(mount)).dump(), expected);
}

// Stands between matrix and the engine, and does what $FAULT says when a compiler is to run.
constexpr const char* faulty_engine = R"(#!/bin/sh
case "$*" in *-std=c++*) eval "$FAULT" ;; esac
[ -e dead ] && export DOCKER_HOST="unix://$PWD/dead" CONTAINER_HOST="unix://$PWD/dead"
exec "$REAL_ENGINE" "$@"
)";

class EngineFaults : public WithMirror {
 protected:
  void SetUp() override {
    WithMirror::SetUp();
    if (IsSkipped()) return;
    try {
      engine = find_engine();
    } catch (const Unavailable& silence) {
      GTEST_SKIP() << silence.what();
    }
    write_program(folder / "engine", faulty_engine);
    environment.insert({{"MATRIX_ENGINE", folder / "engine"}, {"REAL_ENGINE", engine.program}});
    write_matrix("axes: {cuda: 11.8, cudnn: 9.10.1}\nbackend: docker");
  }

  Engine engine;
};

TEST_F(EngineFaults, AnEngineThatDiesIsNamedAndTheDownloadsStay) {
  environment["FAULT"] = "touch dead";
  const auto result = matrix("run");
  EXPECT_EQ(result.status, exit_environment_failed);
  EXPECT_THAT(first_reason(result), HasSubstr("the container engine stopped answering"));
  EXPECT_EQ(list_folder(store / "packages").size(), 3U);
  EXPECT_THAT(unfinished_entries(), IsEmpty());
}

TEST_F(EngineFaults, CtrlCLeavesNoContainer) {
  environment["FAULT"] = "echo \"$3\" >name";
  Background run(command("run"));
  const auto containers = [&] {
    const std::string name = replace_all(trim(read_file(folder / "name")), "--", "");
    return engine.output({"ps", "--all", "--quiet", "--filter", name});
  };
  wait_until([&] {
    return fs::exists(folder / "name") && fs::file_size(folder / "name") > 0 && !containers().empty();
  });
  run.signal(SIGINT);
  EXPECT_EQ(run.wait().status, exit_interrupted);
  EXPECT_EQ(containers(), "");
}

}  // namespace
}  // namespace matrix::testing
