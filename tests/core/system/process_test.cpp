#include "core/system/process.hpp"

#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

TEST(Process, KeepsOutputErrorsAndStatusApart) {
  const auto result = run_process({.arguments = {"sh", "-c", "echo out; echo err >&2; exit 7"}});
  EXPECT_EQ(result.output, "out\n");
  EXPECT_EQ(result.errors, "err\n");
  EXPECT_EQ(result.ending(), "exited with status 7");
}

TEST(Process, PassesArgumentsEnvironmentAndFolderAsTheyAre) {
  const TemporaryFolder folder;
  const auto output =
      output_of({.arguments = {"sh", "-c", R"(printf '%s|' "$1" "$A" "${HOME-unset}" "$PWD")", "sh", "a $b;"},
                 .environment = {{"A", "x y"}, {"HOME", ""}},
                 .folder = folder.path()});
  EXPECT_EQ(output, "a $b;|x y|unset|" + fs::canonical(folder.path()).string() + "|");
}

TEST(Process, ReportsASignal) {
  const auto result = run_process({.arguments = {"sh", "-c", "kill -9 $$"}});
  EXPECT_EQ(result.signal, 9);
  EXPECT_EQ(result.status, 137);
}

TEST(Process, ATimeOutKeepsTheLinesSoFar) {
  std::vector<std::string> lines;
  const auto result = run_process({.arguments = {"sh", "-c", "echo one; echo two; sleep 60"},
                                   .timeout_seconds = 1,
                                   .on_line = [&](std::string_view line) { lines.emplace_back(line); }});
  EXPECT_TRUE(result.timed_out);
  EXPECT_THAT(lines, ElementsAre("one", "two"));
}

TEST(Process, AMissingProgramIsNamed) {
  EXPECT_THAT(error_of<EnvironmentError>([] { run_process({.arguments = {"no-such-tool"}}); }),
              HasSubstr("no-such-tool"));
  EXPECT_THAT(error_of<EnvironmentError>([] { run_process({.arguments = {"/no/tool"}}); }),
              HasSubstr("No such file"));
}

TEST(Process, ThreadsDoNotMixTheirChildren) {
  parallel_for(
      64,
      [](size_t i) {
        EXPECT_EQ(output_of({.arguments = {"echo", std::to_string(i)}}), std::to_string(i) + "\n");
      },
      8);
}

}  // namespace matrix::testing
