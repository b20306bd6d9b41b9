#include "cli/project.hpp"

#include "core/text/strings.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {
namespace {

TEST_F(Project, IsBuiltMeasuredTimedAndJudgedWithoutCuda) {
  write_file(source / "data/name", "copying");
  const std::string matrix = fmt::format(R"(
axes: {{SIZE: [100, 300]}}
baseline: {{SIZE: 100}}
project:
  source: .
  build: [mkdir out, head -c "$SIZE" /dev/zero >out/blob, echo built >>'{}']
  artifacts: blob
  benchmark:
    files: data/
    command: 'echo "$(cat data/name): $(wc -c <blob).$MATRIX_AXIS_SIZE ms"'
    gpu: no
)",
                                         (folder / "builds").string());
  const ProcessResult ran = run(matrix);
  ASSERT_EQ(ran.status, 0) << ran.errors;
  EXPECT_EQ(bytes(0), 100);
  EXPECT_EQ(cells.at(1).size->increase_bytes, 200);
  const CaseResult& timed = cells.at(1).timings.at(0).cases.at(0);
  EXPECT_EQ(timed.name, "copying");
  EXPECT_DOUBLE_EQ(timed.median_us.value(), 300'300);
  EXPECT_EQ(timed.comparison.value().verdict, Verdict::slower);
  EXPECT_FALSE(fs::exists(source / "out"));

  run("# A comment is no reason to build again.\n" + matrix);
  EXPECT_EQ(read_file(folder / "builds"), "built\nbuilt\n");
  write_file(source / "data/name", "moving");
  run(matrix);
  EXPECT_EQ(cells.at(0).timings.at(0).cases.at(0).name, "moving");
}

TEST_F(Project, ACellThatFailsSaysWhyAndStopsNoOther) {
  const ProcessResult ran = run(R"(
axes:
  make: [touch app, 'echo "error: no such thing" >&2; false', touch apq, mkdir a b; touch a/app b/app, echo 1 >app]
project:
  source: .
  build: eval "$make"
  artifacts: app
  benchmark: {gpu: false, command: 'test -s app; echo "a: 1 ms"'}
)");
  EXPECT_EQ(ran.status, 3);
  std::vector<std::string> reasons;
  for (const auto& cell : cells) reasons.push_back(cell.reason);
  EXPECT_THAT(reasons,
              ElementsAre(HasSubstr("its benchmark exited with status 1"), HasSubstr("error: no such thing"),
                          HasSubstr("matches 'app'; did you mean 'apq'?"),
                          HasSubstr("both a/app and b/app match"), ""));
}

TEST_F(Project, APasswordInAnAxisReachesOnlyTheBuild) {
  const std::string matrix = R"(
axes: {INDEX: ['https://me:secret@one.example/', 'https://me:secret@two.example/']}
project: {source: ., artifacts: app, build: 'printf %s "$INDEX" | tee app'}
)";
  const ProcessResult ran = run(matrix);
  ASSERT_EQ(ran.status, 0) << ran.errors;
  EXPECT_EQ(bytes(1), std::string("https://me:secret@two.example/").size());
  std::string shown = ran.output + ran.errors + run_matrix({"plan", source / "matrix.yaml", "--json"}).output;
  for (const auto& file : list_files_below(source / "report"))
    shown += file.filename().string() + read_file(file);
  EXPECT_FALSE(contains(shown, "me:secret") || contains(shown, "me_secret"));
  EXPECT_THAT(cells.at(1).provenance.reproduce, HasSubstr("INDEX=https://***@two.example/"));
  EXPECT_EQ(run(matrix, {"--only", "INDEX=https://***@two.example/"}).status, 0);
  EXPECT_EQ(cells.size(), 1U);
}

TEST_F(Project, AFailedRunKeepsEachEarlierReportAndShowsNoPassword) {
  const std::string matrix = R"(
axes: {a: 1}
project:
  source: .
  build: echo https://me:secret@mirror.example/ | tee app
  artifacts: app
)";
  ASSERT_EQ(run(matrix).status, 0);
  EXPECT_EQ(run(matrix + "  benchmark: {gpu: false, command: cat app; false}").status, 3);
  EXPECT_THAT(cells.at(0).reason, HasSubstr("https://***@mirror.example/"));
  for (const char* name : {"results.json", "report.html", "report.md", "junit.xml", "logs/a-1.log"})
    EXPECT_TRUE(fs::exists(source / "report/earlier/1" / name)) << name;
  for (const auto& file : list_files_below(source / "report"))
    EXPECT_FALSE(contains(read_file(file), "me:secret")) << file;

  // The reason is cut short within the URL.
  run("axes: {a: 1}\nproject: {source: ., artifacts: app, build: 'printf https://me:secret%0500d@h/ 0; "
      "false'}");
  EXPECT_EQ(cells.at(0).reason, "the build command exited with status 1: https://***@h/");
}

TEST_F(Project, TheCommandThatReproducesACellNamesASourceWithoutItsFolder) {
  run("axes: {cuda: 11.8}\nproject: {source: ., build: make, artifacts: app}",
      {"--source", "cuda=" + (folder / "toolkit/").string()});
  EXPECT_EQ(cells.at(0).provenance.reproduce,
            "matrix run matrix.yaml --only cuda=11.8 --source cuda=toolkit");
}

TEST_F(Project, MistakesInTheMatrixAreShownInPlace) {
  const std::string project = "\nproject: {source: ., build: make, artifacts: app}";
  const std::map<std::string, std::string> mistakes = {
      {"axes: {a: 1}\nproject: {source: ., artifacts: app}", "needs a 'build' command"},
      {"axes: {a: 1}\nproject: {source: gone, artifacts: app}", "is not a folder"},
      {"axes: {a: 1}\nproject: {source: ., build: make, artifacts: ../app}", "leaves the project's folder"},
      {"axes: {cuda: 13}\nlinks: {a: {relink: true}}" + project, "needs 'archs'"},
      {"axes: {cuda: 13}\nlinks: {a: {drop: libcublasLt.so}}" + project, "cannot load without libcublasLt"},
      {"axes: {a: 1}\nsuite: models" + project, "its own benchmark"},
      {"axes: {architectures: 90}" + project, "needs the axis 'cuda'"},
      {"axes: {cuda: 13, CMAKE_CUDA_ARCHITECTURES: native}" + project, "differ between machines"},
      {"axes: {cuda: 13, architectures: [8.0 9.0, 80;90]}" + project, "on this axis twice"},
      {"axes: {cuda: 13, compress_mode: sise}" + project, "did you mean 'size'?"},
      {"axes: {cuda: 13, cudnn: 9, visibility: hidden}", "only to a 'project'"}};
  for (const auto& [matrix, message] : mistakes) {
    const ProcessResult ran = run(matrix);
    EXPECT_EQ(ran.status, 2) << matrix;
    EXPECT_THAT(ran.errors, AllOf(HasSubstr("matrix.yaml:"), HasSubstr(message)));
  }
}

TEST_F(Project, SectionsAreCollectedOnlyOnceTheirSymbolsAreHidden) {
  write_file(source / "app.cpp", "char unused[100000] = {1};\n");
  const ProcessResult ran = run(R"(
axes: {gc-sections: [off, on], visibility: [default, hidden]}
project:
  source: .
  build: [$CXX $CXXFLAGS $LDFLAGS -shared -fPIC -s app.cpp -Xlinker -soname=libapp.so.1 -o libapp.so.1.2,
          ln -s libapp.so.1.2 libapp.so]
  artifacts: libapp.so*
)");
  ASSERT_EQ(ran.status, 0) << ran.errors;
  for (const size_t cell : {0, 1, 2}) EXPECT_GT(bytes(cell), bytes(3) + 90'000);
  ASSERT_EQ(cells.at(3).size->files.size(), 1);
  EXPECT_EQ(cells.at(3).size->files[0].name, "libapp.so.1");
}

TEST_F(Project, CMakeGetsTheLinkModeOrTheCellFails) {
  const auto cudnn = fixture_tree("8.0.5");
  if (!cudnn || !find_program("cmake")) GTEST_SKIP() << no_fixture << ", and this test needs cmake";
  write_file(source / "app.cpp", R"(extern "C" int cudnnCreate(), cudnnConvolutionForward();
                                    int app() { return cudnnCreate() + cudnnConvolutionForward(); })");
  write_file(source / "CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.21)
    project(app CXX)
    option(OWN_WAY "" OFF)
    add_library(app SHARED app.cpp)
    find_library(found cudnn REQUIRED)
    target_link_libraries(app PRIVATE $<IF:$<BOOL:${OWN_WAY}>,${found},matrix::cudnn>))");
  const ProcessResult ran = run(fmt::format(R"(
axes: {{cuda: 11.8, cudnn: 8.0.5, link: [plain, least, no-adv], OWN_WAY: OFF}}
include: [{{cuda: 11.8, cudnn: 8.0.5, link: plain, OWN_WAY: ON}}]
links: {{plain: {{cudnn: static}}, least: {{cudnn: minimal}}, no-adv: {{drop: adv}}}}
sources: {{cuda: '{0}/cuda', cudnn: '{0}/8.0.5'}}
project:
  source: .
  artifacts: libapp.so
  benchmark: {{gpu: false, command: 'test ! -s libcudnn_adv_train.so.8; echo "files: $(ls | wc -l) s"'}}
)",
                                            cudnn->parent_path().string()));
  ASSERT_EQ(cells.size(), 4) << ran.errors;
  EXPECT_EQ(cells[0].coverage.value().lost, 10) << ran.errors;
  EXPECT_EQ(cells[1].coverage.value().lost, 0);
  EXPECT_EQ(cells[2].size.value().files.size(), 6);
  // The benchmark sees what ships, and nothing else.
  EXPECT_EQ(cells[2].timings.at(0).cases.at(0).median_us, 6e6);
  EXPECT_THAT(cells[3].reason, HasSubstr("ignored link mode static: libapp.so needs libcudnn.so.8"));
}

TEST_F(Project, TheLinkOrderReachesTheLinkLine) {
  const auto cudnn = fixture_tree("8.0.5");
  if (!cudnn) GTEST_SKIP() << no_fixture;
  run(fmt::format(R"(
axes: {{cuda: 11.8, cudnn: 8.0.5, link: plain, link-order: [cudnn-first, cublas-first]}}
links: {{plain: {{cudnn: static}}}}
sources: {{cuda: '{0}/cuda', cudnn: '{0}/8.0.5'}}
project:
  source: .
  build: $CXX -shared -u cudnnCreate "-Wl,@$MATRIX_LIBS_FILE" -o app.so; cp "$MATRIX_LIBS_FILE" libs
  artifacts: app.so
  benchmark: {{gpu: no, files: libs, command: 'echo $(grep -o -e libcublas -e libcudnn libs): 1 s'}}
)",
                  cudnn->parent_path().string()));
  EXPECT_EQ(cells.at(0).timings.at(0).cases.at(0).name, "libcudnn libcublas");
  EXPECT_EQ(cells.at(1).timings.at(0).cases.at(0).name, "libcublas libcudnn libcublas");
}

TEST_F(Project, CellsThatShipOneRelinkedCublasCountWhatIsPrunedByTheirOwnArchs) {
  const auto cudnn = fixture_tree("8.0.5");
  if (!cudnn) GTEST_SKIP() << no_fixture;
  make_cublas(folder / "cuda", *cudnn / "lib/libcudnn_static.a");
  write_file(source / "app.cpp", R"(extern "C" int cublasAnswer(); int app() { return cublasAnswer(); })");
  const ProcessResult ran = run(R"(
axes: {cuda: 11.8, link: [turing, ampere]}
links: {turing: {archs: sm_75, relink: true}, ampere: {archs: sm_80, relink: true}}
sources: {cuda: ../cuda}
project: {source: ., build: '$CXX -shared -fPIC app.cpp "-Wl,@$MATRIX_LIBS_FILE" -o app.so', artifacts: app.so}
)");
  ASSERT_EQ(ran.status, 0) << ran.errors;
  const auto sm_80 = [&](size_t cell) {
    return cells.at(cell).coverage.value().libraries.at(0).by_sm.at("sm_80");
  };
  EXPECT_EQ(sm_80(0).pruned, sm_80(0).reference);
  EXPECT_EQ(sm_80(1).pruned, 0);
}

TEST_F(Project, AProgramLinkedWithTheVendorsCublasRunsOnTheRelinkedOne) {
  make_cublas(folder / "cuda");
  write_file(source / "app.cpp", R"(extern "C" int cublasAnswer(), cublasLtAnswer();
                                    int main() { __builtin_printf("a: %d%d us", cublasAnswer(), cublasLtAnswer()); })");
  EXPECT_THAT(answers_of_app("axes: {cuda: 11.8, link: [dynamic, anew]}\n"
                             "links: {anew: {archs: sm_80, relink: true}}"),
              ElementsAre(11, 22));
}

TEST_F(Project, AnAxisThatOnlyAProjectWouldReadIsWarnedOf) {
  write_file(source / "matrix.yaml", "axes: {cuda: 11.8, cudnn: 8.9.7, flags: [a, b]}");
  const ProcessResult ran =
      run_matrix({"plan", source / "matrix.yaml", "--offline"}, {{"MATRIX_CACHE", folder / "store"}});
  EXPECT_THAT(ran.errors, HasSubstr("without a 'project', nothing reads the axis flags"));
  EXPECT_THAT(ran.output, HasSubstr("0 of 2"));
}

// A copy of the program gets a row for a stand-in, whose archive answers 2 where its shared library
// answers 1.
TEST_F(Project, ANewLibraryTakesOnlyARowOfTheTable) {
  if (!find_program("cmake")) GTEST_SKIP() << "this test needs cmake";
  fs::create_directory(folder / "bin");
  fs::copy_file(matrix_path().parent_path() / "matrix", folder / "bin/matrix");
  fs::create_directory(folder / "share");
  fs::copy(asset(""), folder / "share/matrix", fs::copy_options::recursive);
  write_file(folder / "share/matrix/data/libraries.yaml", read_file(asset("data/libraries.yaml")) + R"(
  cunew: {title: cuNew, shared: libcunew, archives: libcunew_static.a, link: {cmake: "CUDA::cunew"}}
)");
  make_cublas(folder / "cuda");
  output_of({{"sh", "-ec", R"(echo "int cunewAnswer(void) { return ANSWER; }" >a.c
      gcc -DANSWER=1 -shared a.c -Wl,-soname,libcunew.so.1 -o libcunew.so.1
      gcc -DANSWER=2 -fPIC -c a.c && ar rc libcunew_static.a a.o)"},
             {},
             folder / "cuda/lib"});
  write_file(source / "app.cpp", R"(extern "C" int cunewAnswer();
                                    int main() { __builtin_printf("a: %d us", cunewAnswer()); })");
  write_file(source / "CMakeLists.txt", R"(
    cmake_minimum_required(VERSION 3.21)
    project(app CXX)
    add_executable(app app.cpp)
    target_link_libraries(app PRIVATE CUDA::cunew))");
  write_file(source / "matrix.yaml", R"(
axes: {cuda: 11.8, link: [dynamic, own]}
links: {own: {cunew: static}}
sources: {cuda: ../cuda}
project: {source: ., artifacts: app, benchmark: {gpu: no, command: ./app}}
)");
  const ProcessResult ran = run_process({{folder / "bin/matrix", "run", source / "matrix.yaml", "--backend",
                                          "host", "--out", folder / "report"},
                                         {{"MATRIX_CACHE", folder / "store"}}});
  ASSERT_EQ(ran.status, 0) << ran.errors;
  cells = read_results(folder / "report").cells;
  EXPECT_EQ(cells.at(0).size.value().files.at(1).library, "cunew");
  EXPECT_EQ(cells.at(0).timings.at(0).cases.at(0).median_us, 1);
  EXPECT_EQ(cells.at(1).size.value().files.size(), 1);
  EXPECT_EQ(cells.at(1).timings.at(0).cases.at(0).median_us, 2);
}

TEST_F(Project, NvccGetsTheArchitecturesAndTheCompression) {
  if (!fixture_tree("8.0.5")) GTEST_SKIP() << no_fixture;
  write_file(source / "app.cu", "__global__ void fill(float* out) { out[threadIdx.x] = 1; }\n");
  const ProcessResult ran = run(R"(
axes: {cuda: installed, architectures: 80-real;90, compress-mode: [none, size]}
include: [{cuda: installed, architectures: 90-real, OWN: -arch=sm_80}]
project: {source: ., build: 'nvcc ${OWN:-$MATRIX_GENCODE} -fatbin app.cu', artifacts: app.fatbin}
)");
  ASSERT_EQ(cells.size(), 3) << ran.errors;
  if (cells[0].status == CellStatus::skipped) GTEST_SKIP() << cells[0].reason;
  using ::testing::Key;
  EXPECT_THAT(cells[0].size.value().files.at(0).bytes_by_sm,
              ElementsAre(Key("host"), Key("sm_80"), Key("sm_90")));
  EXPECT_LT(bytes(1), bytes(0) / 2);
  EXPECT_THAT(cells[0].findings, IsEmpty());
  EXPECT_EQ(cells[2].findings.at(0).summary,
            "The architectures axis asks for sm_90, and the artifacts hold sm_80, sm_80 PTX");
}

}  // namespace
}  // namespace matrix::testing
