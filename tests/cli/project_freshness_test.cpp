// No stale or altered measurement.
#include "cli/project.hpp"
#include "core/text/strings.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {
namespace {

TEST_F(Project, WhatAnEarlierMakeLeftIsBuiltAgainOrSaidToBeOld) {
  write_file(source / "Makefile", "%.o: %.c\n\tgcc -c $<\napp.so: app.o\n\tgcc -shared $< -o $@\n");
  write_file(source / "app.c", "int small;\n");
  output_of({{"sh", "-ec", "make; cp app.so old.so"}, {}, source});
  write_file(source / "app.c", "char large[100000] = {1};\n");
  const ProcessResult ran = run("axes: {a: 1}\nproject: {source: ., build: make, artifacts: '*.so'}");
  EXPECT_GT(cells.at(0).size.value().files.at(0).bytes, 100'000U);
  EXPECT_THAT(ran.output, HasSubstr("old.so came with the source"));
  EXPECT_EQ(cells.at(0).findings.size(), 1U);
}

TEST_F(Project, AVariableOfTheShellIsInTheKeyOrDoesNotReachTheBuild) {
  const std::string matrix =
      "axes: {a: 1}\nproject: {source: ., build: 'printf \"x$NAMED$OTHER\" >app', artifacts: app, "
      "environment: NAMED}";
  shell["OTHER"] = "123456";
  for (const std::string value : {"1", "12"}) {
    shell["NAMED"] = value;
    run(matrix);
    EXPECT_EQ(bytes(0), 1 + value.size());
  }
}

TEST_F(Project, RebuildBuildsOnceMoreAndLaterRunsUseThatBuild) {
  const std::string matrix = fmt::format(
      "axes: {{a: 1}}\nproject: {{source: ., build: \"printf x >>'{0}'; cp '{0}' app\", artifacts: app}}",
      (folder / "builds").string());
  std::vector<uint64_t> sizes;
  for (const bool rebuild : {false, false, true, false}) {
    run(matrix, rebuild ? std::vector<std::string>{"--rebuild"} : std::vector<std::string>());
    sizes.push_back(bytes(0));
  }
  EXPECT_THAT(sizes, ElementsAre(1, 1, 2, 2));
}

TEST_F(Project, AFailureShowsTheRealErrorOnceAndKeepsItsFolder) {
  write_file(source / "app.c", "int f() { return missing; }\n");
  const std::string matrix = R"(
axes: {a: [1, 2]}
project:
  source: .
  build: [echo gcc -Werror error.c, cd obj && touch app, $CXX -c ../app.c]
  artifacts: app
)";
  shell["CXX"] = "env g++";
  run(matrix);
  EXPECT_THAT(cells.at(0).reason, HasSubstr("obj"));
  fs::create_directory(source / "obj");
  const ProcessResult ran = run(matrix);
  EXPECT_THAT(cells.at(0).reason, HasSubstr("app.c:1:18: error: 'missing'"));
  EXPECT_EQ(ran.errors.find("'missing'"), ran.errors.rfind("'missing'"));
  const auto lines = split(ran.errors.substr(ran.errors.find("build folder: ") + 14), '\n');
  EXPECT_TRUE(fs::exists(fs::path(lines.at(0)) / "obj/app"));
  EXPECT_THAT(read_file(fs::path(lines.at(0)).parent_path() / "build.log"), HasSubstr("'missing'"));
}

TEST_F(Project, ReportsWrittenAmongTheSourceAreNoPartOfItAndMoveNoneOfIt) {
  write_file(source / "logs/train.log", "mine");
  write_file(source / "input", "1");
  write_file(source / "m.yaml", "axes: {a: 1}\nproject: {source: ., build: cp input app, artifacts: app}");
  const auto run_here = [&] {
    return run_matrix({"run", source / "m.yaml", "--backend", "host", "--out", source}, shell).status;
  };
  EXPECT_EQ(run_here() + run_here(), 0);
  EXPECT_EQ(list_folder(folder / "store/sources").size(), 1U);
  fs::remove(source / "input");
  EXPECT_EQ(run_here(), 3);
  EXPECT_EQ(read_file(source / "logs/train.log"), "mine");
  EXPECT_TRUE(fs::exists(source / "earlier/1/logs/a-1.log"));
}

TEST_F(Project, AnArchiveIsReadAgainThoughItsSizeAndTimeStay) {
  make_cublas(folder / "cuda");
  for (const std::string number : {"1", "2"}) {
    write_file(folder / "cuda/include/cuda.h", number);
    output_of({{"sh", "-ec", "tar cf cuda.tar cuda; touch -d 2020-01-01 cuda.tar"}, {}, folder.path()});
    run(R"(
axes: {cuda: 11.8}
sources: {cuda: ../cuda.tar}
project: {source: ., build: 'head -c $(cat "$CUDA_HOME/include/cuda.h") /dev/zero >app', artifacts: app}
)");
    EXPECT_EQ(std::to_string(bytes(0)), number);
  }
}

TEST_F(Project, ABenchmarkChangesNothingForTheNextAndLeavesNothingRunning) {
  write_file(source / "data/time", "50");
  const ProcessResult ran = run(fmt::format(R"(
axes: {{a: 1}}
project:
  source: .
  build: touch app
  artifacts: app
  benchmark:
    gpu: false
    files: data
    command:
      - 'echo "a: $(cat data/time) ms"; echo "b: 3 minutes"; echo 1 >data/time'
      - setsid sleep 60 & echo $! >>'{}'
)",
                                            (folder / "daemons").string()));
  EXPECT_THAT(cells.at(0).timings.at(0).cases.at(0).samples_us, ::testing::Each(ElementsAre(50'000)));
  EXPECT_THAT(ran.errors, HasSubstr("not read as a time, such as 'b: 3 minutes'"));
  for (const auto& id : split(read_file(folder / "daemons"), '\n'))
    EXPECT_EQ(run_process({{"grep", "-qs", "^State:.S", "/proc/" + id + "/status"}}).ok(), false);
}

TEST_F(Project, ABenchmarkThatWritesToALargeFileFails) {
  run(R"(
axes: {a: 1}
project:
  source: .
  build: truncate -s 33M app
  artifacts: app
  benchmark: {gpu: false, command: 'echo "a: 1 ms" | tee -a app'}
)");
  EXPECT_THAT(cells.at(0).reason, HasSubstr("its benchmark wrote to app"));
}

TEST_F(Project, TheCellsLibrariesAreLoadedFromAStoreWithAColon) {
  make_cublas(folder / "cuda");
  write_file(source / "app.cpp", R"(extern "C" int cublasAnswer();
                                    int main() { __builtin_printf("a: %d us", cublasAnswer()); })");
  shell["MATRIX_CACHE"] = folder / "job-02:30";
  EXPECT_THAT(answers_of_app("axes: {cuda: 11.8}"), ElementsAre(1));
}

}  // namespace
}  // namespace matrix::testing
