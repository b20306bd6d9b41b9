#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

TEST(CommandLine, PrintsItsVersion) {
  const auto result = run_matrix({"--version"});
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "matrix " + matrix_version() + "\n");
}

TEST(CommandLine, AMistakeIsAUsageErrorWithTheNearestSpelling) {
  const auto refusal_of = [](const std::vector<std::string>& words) {
    const auto result = run_matrix(words);
    EXPECT_EQ(result.status, exit_bad_input);
    EXPECT_EQ(result.output, "");
    return result.errors;
  };
  EXPECT_THAT(refusal_of({}), HasSubstr("a command is needed"));
  EXPECT_THAT(refusal_of({"paln"}), HasSubstr("did you mean 'plan'"));
  EXPECT_THAT(refusal_of({"run", "smoke", "--ofline"}), HasSubstr("did you mean '--offline'"));
  EXPECT_THAT(refusal_of({"run", "smok"}), HasSubstr("did you mean 'smoke'"));
  EXPECT_THAT(refusal_of({"run", "smoke", "--out", "/dev/null/x"}),
              HasSubstr("not a folder that you can write"));
}

TEST(CommandLine, EveryCommandsHelpHasAnExample) {
  const std::string script = run_matrix({"completion", "bash"}).output;
  const auto commands =
      split(output_of({{"bash", "-c", script + "COMP_CWORD=1; _matrix; printf '%s ' ${COMPREPLY[@]}"}}), ' ');
  EXPECT_GT(commands.size(), 10U);
  for (const auto& command : commands)
    EXPECT_THAT(run_matrix({command, "--help"}).output,
                AllOf(HasSubstr("Examples:"), HasSubstr("matrix " + command)));
}

TEST(CommandLine, HelpGroupsTheCommandsAndShowsOneFlagForOneIdea) {
  const auto overview = run_matrix({"help"});
  EXPECT_EQ(overview.status, 0);
  EXPECT_EQ(overview.output, run_matrix({"--help"}).output);
  EXPECT_THAT(overview.output, HasSubstr("Check a package:\n  inspect "));
  EXPECT_THAT(run_matrix({"help", "prun"}).errors, HasSubstr("did you mean 'prune'"));
  for (const char* command : {"inspect", "diff", "prune", "search", "minimize", "report"}) {
    const std::string help = run_matrix({"help", command}).output;
    EXPECT_EQ(help, run_matrix({command, "--help"}).output);
    EXPECT_THAT(help, AllOf(HasSubstr("--gpu GPU"), HasSubstr("--format FORMAT"), HasSubstr("-o, --out ")));
    EXPECT_THAT(help, HasSubstr("short for --format json"));
  }
}

TEST(CommandLine, TakesOneFormatInAnySpellingAndGlobalFlagsFirst) {
  const TemporaryFolder folder;
  const auto gc = [&](const std::vector<std::string>& words) {
    return run_matrix(words, {{"MATRIX_CACHE", folder.path()}});
  };
  const auto json = gc({"--quiet", "gc", "--format", "JSON"});
  EXPECT_EQ(parse_json(json.output, json.errors)["removed_entries"], 0);
  EXPECT_EQ(gc({"-v", "gc", "--json", "--format=json"}).output, json.output);
  EXPECT_THAT(gc({"gc", "--json", "--format=text"}).errors, HasSubstr("give one format"));
  EXPECT_THAT(gc({"gc", "--format=html"}).errors, HasSubstr("expected one of: text, json"));
  EXPECT_THAT(gc({"--dry-run", "gc"}).errors, HasSubstr("put it after 'gc'"));
}

TEST(CommandLine, ResultsAndPackagesPointToEachOthersCommand) {
  const TemporaryFolder folder;
  for (const char* file : {"run/results.json", "run/report.html", "dist/app.whl"})
    write_file(folder / file, "{}");
  const auto refusal = [&](const char* command, const char* path) {
    const auto result = run_matrix({command, folder / path, folder / path});
    EXPECT_EQ(result.status, exit_bad_input);
    return result.errors;
  };
  for (const char* results : {"run", "run/results.json"}) {
    EXPECT_THAT(refusal("diff", results), HasSubstr("use 'matrix compare'"));
    EXPECT_THAT(refusal("inspect", results), HasSubstr("use 'matrix report'"));
  }
  for (const char* package : {"dist", "dist/app.whl"}) {
    EXPECT_THAT(refusal("compare", package), HasSubstr("use 'matrix diff'"));
    EXPECT_THAT(refusal("report", package), HasSubstr("use 'matrix inspect'"));
  }
}

TEST(CommandLine, AMatrixPastALimitIsRefusedWithLittleMemoryAndTime) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer cannot start under a cap on memory";
#endif
  std::string aliases = "a0: &a0 [x, x]\n";
  std::string axes = "axes:\n  cuda: 11.8\n  cudnn: 9\n";
  for (int i = 1; i < 64; ++i) {
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    axes += fmt::format("  option{}: [a, b]\n", i);
  }
  const TemporaryFolder folder;
  for (const auto& [text, limit] :
       {std::pair(aliases, "2 million values"), std::pair(axes, "100,000 cells"),
        std::pair(std::string(1 << 20, '['), "deep"), std::pair(std::string(17'000'000, ' '), "16 MB")}) {
    write_file(folder / "m.yaml", text);
    const auto result = run_process({{"prlimit", "--data=500000000", "--cpu=10",
                                      matrix_path().parent_path() / "matrix", "plan", folder / "m.yaml"}});
    EXPECT_EQ(result.status, exit_bad_input);
    EXPECT_THAT(result.errors.substr(0, 500), HasSubstr(limit));
  }
}

TEST(Init, WritesAValidMatrixAndOverwritesNothing) {
  const TemporaryFolder folder;
  const std::string file = folder / "my matrix.yaml";
  ASSERT_EQ(run_matrix({"init", file}).status, 0);
  const auto plan = run_matrix({"plan", file, "--offline", "--json"}, {{"MATRIX_CACHE", folder / "store"}});
  EXPECT_EQ(parse_json(plan.output, plan.errors)["cells"].size(), 3U);
  write_file(file, "mine");
  EXPECT_EQ(run_matrix({"init", file}).status, exit_bad_input);
  EXPECT_EQ(read_file(file), "mine");
}

TEST(Init, WritesTheFileThatPlanReads) {
  const TemporaryFolder folder;
  const auto in_folder = [&](const std::string& arguments) {
    return run_process({{"sh", "-c", "cd \"$1\" && MATRIX_CACHE=store exec \"$0\" " + arguments,
                         matrix_path().parent_path() / "matrix", folder.path()}});
  };
  EXPECT_THAT(in_folder("run").errors, HasSubstr("'matrix init' writes one"));
  ASSERT_EQ(in_folder("init").status, 0);
  EXPECT_THAT(in_folder("plan --offline").output, HasSubstr("minimal-cublas"));

  write_file(folder / "CMakeLists.txt", "add_subdirectory(absent)\nadd_subdirectory(src)\n");
  write_file(folder / "src/CMakeLists.txt", "add_executable(saxpy saxpy.cu)\n");
  write_file(folder / "src/saxpy.cu", "");
  ASSERT_EQ(in_folder("init own.yaml").status, 0);
  EXPECT_THAT(read_file(folder / "own.yaml"), HasSubstr("artifacts: [saxpy]"));
}

TEST(Doctor, SaysHowToMendABareMachine) {
  const TemporaryFolder folder;
  const auto result = run_matrix(
      {"doctor", "--offline"},
      {{"MATRIX_CACHE", folder / "store"}, {"PATH", folder.path()}, {"CXX", ""}, {"MATRIX_ENGINE", ""}});
  EXPECT_EQ(result.status, exit_environment_failed);
  EXPECT_THAT(result.output, AllOf(HasSubstr("install and start Docker"), HasSubstr("broken   host compiler"),
                                   HasSubstr("nvidia-smi")));
}

}  // namespace
}  // namespace matrix::testing
