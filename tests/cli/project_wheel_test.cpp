// Wheels, the two sizes, and the libraries and the toolkit that a project gets.
#include "cli/project.hpp"
#include "core/formats/json.hpp"
#include "core/text/strings.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {
namespace {

// A stand-in for cuFFT, whose archive answers 2 where its shared library answers 1.
void make_cufft(const fs::path& cuda, const std::string& soname = "libcufft.so.10") {
  write_file(cuda / "include/cufft.h", "extern \"C\" int cufftAnswer();\n");
  fs::create_directories(cuda / "lib");
  output_of({{"sh", "-ec", R"(echo "int cufftAnswer(void) { return ANSWER; }" >a.c
      gcc -DANSWER=1 -shared a.c -Wl,-soname,$SONAME -o $SONAME && ln -s $SONAME libcufft.so
      gcc -DANSWER=2 -fPIC -c a.c && ar rc libcufft_static.a a.o)"},
             {{"SONAME", soname}},
             cuda / "lib"});
}

constexpr const char* calls_cufft = R"(#include <cufft.h>
                                       extern "C" int app() { return cufftAnswer(); })";

TEST_F(Project, AWheelCountsAsItsOwnBytesWithItsDependenciesBesideIt) {
  make_cublas(folder / "cuda");
  make_cufft(folder / "cuda");
  write_file(source / "app.cpp", calls_cufft);
  write_file(source / "app/__init__.py",
             "import ctypes\nanswer = ctypes.CDLL(__path__[0] + '/core.so').app()\n");
  write_file(source / "dist/app-0.9-py3-none-any.whl", "left by an earlier build");
  const std::string matrix = R"yaml(
axes: {cuda: 11.8, link: [dynamic, static]}
sources: {cuda: ../cuda}
size_budget: 10kB
project:
  source: .
  build:
    - $CXX -shared -fPIC -I"$CUDA_HOME/include" app.cpp "-Wl,@$MATRIX_LIBS_FILE" -o app/core.so
    - python3 -m zipfile -c dist/app-1.0-py3-none-any.whl app
  artifacts: dist/*.whl
  benchmark:
    gpu: no
    command:
      - 'python3 -c "import app; print(\"answer:\", app.answer, \"us\")"'
      - 'echo "wheel: $(cat *.whl | wc -c) us"; echo "unpacked: $(cat app/*.* | wc -c) us"'
)yaml";
  const ProcessResult ran = run(matrix + "  nvidia_libraries: external", {"--processes", "1"});
  ASSERT_EQ(ran.status, 0) << ran.errors;
  const auto printed = [&](size_t cell, size_t line) {
    return static_cast<uint64_t>(cells.at(cell).timings.at(0).cases.at(line).median_us.value());
  };
  const uint64_t cufft = fs::file_size(folder / "cuda/lib/libcufft.so.10");
  for (const size_t cell : {0, 1}) {
    const Size& size = cells.at(cell).size.value();
    EXPECT_EQ(printed(cell, 0), cell + 1);
    EXPECT_EQ(size.shipped_bytes, printed(cell, 1));
    EXPECT_EQ(size.deflated_bytes, printed(cell, 1));
    EXPECT_EQ(size.dependency_bytes, cell == 0 ? cufft : 0);
    EXPECT_EQ(size.installed_bytes, printed(cell, 2) + size.dependency_bytes.value());
    EXPECT_EQ(std::ranges::count(cells.at(cell).findings, "over-budget", &Problem::kind), 0);
  }
  EXPECT_THAT(ran.output, HasSubstr("installed"));

  run(matrix, {"--processes", "1"});
  EXPECT_EQ(bytes(0), printed(0, 1) + cufft);
  EXPECT_FALSE(cells.at(0).size.value().dependency_bytes);
  EXPECT_EQ(cells.at(0).findings.at(0).kind, "over-budget");
}

TEST_F(Project, PipBuildsWithRequirementsThatWereFetchedBeforehand) {
  write_file(folder / "index/backend.py", R"(import os, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None, name="app"):
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.write(__file__, "backend.py")
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    return f"{name}-1-py3-none-any.whl"
)");
  output_of(
      {{"python3", "-c", "import backend; backend.build_wheel('.', name='backend')"}, {}, folder / "index"});
  write_file(source / "pyproject.toml",
             "[build-system]\nrequires = ['backend']\nbuild-backend = 'backend'\n");
  const std::string matrix = "axes: {a: 1}\nproject: {source: ., artifacts: dist/*.whl}";
  run(matrix, {"--offline"});
  EXPECT_THAT(cells.at(0).reason, HasSubstr("run 'matrix fetch'"));

  const ProcessResult fetched = run_matrix(
      {"fetch", source / "matrix.yaml", "--backend", "host"},
      {{"MATRIX_CACHE", folder / "store"}, {"PIP_NO_INDEX", "1"}, {"PIP_FIND_LINKS", folder / "index"}});
  ASSERT_EQ(fetched.status, 0) << fetched.errors;
  const ProcessResult ran = run(matrix, {"--offline"});
  ASSERT_EQ(ran.status, 0) << ran.errors;
  EXPECT_EQ(cells.at(0).size.value().files.at(0).name, "app-1-py3-none-any.whl");
  EXPECT_EQ(cells.at(0).provenance.packages.back().name, "backend");
}

TEST_F(Project, ArchitecturesReachTheBuildInBothSpellingsOrAreRefused) {
  make_cublas(folder / "cuda");
  run(R"(
axes: {cuda: 11.8, architectures: [7.5 8.6+PTX, 90a-real, 120]}
sources: {cuda: ../cuda}
project:
  source: .
  build: echo "$CUDAARCHS $TORCH_CUDA_ARCH_LIST" >app
  artifacts: app
  benchmark: {gpu: no, command: 'echo "$(cat app): 1 s"'}
)");
  EXPECT_EQ(cells.at(0).timings.at(0).cases.at(0).name, "75-real;86 7.5;8.6+PTX");
  EXPECT_EQ(cells.at(1).timings.at(0).cases.at(0).name, "90a-real 9.0a");
  EXPECT_EQ(cells.at(2).status, CellStatus::skipped);
  EXPECT_THAT(cells.at(2).reason, HasSubstr("from CUDA 12.8 on"));
}

TEST_F(Project, ACellPicksUpNothingOfANewerToolkitOnTheHost) {
  make_cublas(folder / "cuda");
  make_cufft(folder / "cuda");
  make_cufft(folder / "cuda13", "libcufft.so.12");
  make_cufft(folder / "cuda11.4");
  write_file(folder / "cuda13/bin/nvcc", "#!/bin/sh\n");
  fs::permissions(folder / "cuda13/bin/nvcc", fs::perms::owner_all);
  shell["PATH"] = (folder / "cuda13/bin:").string() + environment_variable("PATH").value();
  shell["CUDA_HOME"] = folder / "cuda13";
  shell["LIBRARY_PATH"] = folder / "cuda13/lib";
  write_file(source / "app.cpp", calls_cufft);
  run(fmt::format(R"(
axes:
  cuda: 11.8
  link-with: ['', -L{0}/cuda13/lib, '-L{0}/cuda11.4/lib -Wl,-rpath,{0}/cuda11.4/lib',
              '-L$CUDA_HOME/lib -MD -include {0}/cuda13/include/cuda_runtime_api.h']
sources: {{cuda: ../cuda}}
project:
  source: .
  build:
    - '! command -v nvcc'
    - touch {0}/cuda13/include/cuda_runtime_api.h
    - eval $CXX -shared -fPIC app.cpp $link_with -lcufft -o app.so
  artifacts: app.so
)",
                  folder.path().string()));
  EXPECT_EQ(cells.at(0).size.value().files.at(1).name, "libcufft.so.10");
  std::vector<std::string> reasons;
  for (const auto& cell : cells) reasons.push_back(cell.reason);
  EXPECT_THAT(reasons,
              ElementsAre("", HasSubstr("app.so needs libcufft.so.12, which is not of this cell's CUDA 11.8"),
                          HasSubstr("cuda11.4/lib/libcufft.so.10, which is not"),
                          HasSubstr("cuda13/include/cuda_runtime_api.h, which is not")));
}

TEST_F(Project, TheHostsOwnNvccFailsACellOfAnotherCuda) {
  const auto nvcc = find_program("nvcc");
  if (!nvcc || !fixture_tree("8.0.5")) GTEST_SKIP() << no_fixture;
  make_cublas(folder / "cuda");
  write_file(folder / "cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION 11000\n");
  write_file(source / "app.cu", "");
  run(
      fmt::format("axes: {{cuda: '11.0'}}\nsources: {{cuda: ../cuda}}\n"
                  "project: {{source: ., build: {} -c app.cu, artifacts: app.o}}",
                  nvcc->string()));
  EXPECT_THAT(cells.at(0).reason, HasSubstr("this nvcc is not of the cell's CUDA 11.0"));
}

TEST_F(Project, ACompilerThatNvccRefusesStopsTheCellBeforeItsBuild) {
  make_cublas(folder / "cuda");
  write_file(folder / "cuda/include/crt/host_config.h", "#if __GNUC__ > 6\n");
  write_file(source / "app.cu", "");
  run("axes: {cuda: 11.8}\nsources: {cuda: ../cuda}\nproject: {source: ., build: touch app, artifacts: app}");
  EXPECT_EQ(cells.at(0).status, CellStatus::unavailable);
  EXPECT_THAT(cells.at(0).reason, HasSubstr("install g++-6"));
}

TEST_F(Project, ALibraryThatIsNeededAndNotCountedIsAFinding) {
  make_cufft(folder / "elsewhere");
  write_file(source / "app.cpp", calls_cufft);
  const ProcessResult ran =
      run(fmt::format("axes: {{a: 1}}\n"
                      "project: {{source: ., build: $CXX -shared -fPIC -I{0}/include app.cpp -L{0}/lib "
                      "-lcufft, artifacts: a.out}}",
                      (folder / "elsewhere").string()));
  EXPECT_EQ(cells.at(0).findings.at(0).kind, "uncounted-library");
  EXPECT_THAT(ran.output,
              HasSubstr("a.out needs libcufft.so.10, which no size here counts. Add the axis 'cuda'"));
}

TEST_F(Project, AProfileMayTakeTheSharedRuntime) {
  make_cublas(folder / "cuda");
  output_of({{"sh", "-ec", R"(echo "int cudaAnswer(void) { return 1; }" >a.c
      gcc -shared a.c -Wl,-soname,libcudart.so.11.0 -o libcudart.so.11.0
      gcc -fPIC -c a.c && ar rc libcudart_static.a a.o)"},
             {},
             folder / "cuda/lib"});
  write_file(source / "app.cpp", R"(extern "C" int cudaAnswer(); int main() { return cudaAnswer(); })");
  run(R"(
axes: {cuda: 11.8, link: [dynamic, shared]}
links: {shared: {cudart: dynamic}}
sources: {cuda: ../cuda}
project: {source: ., build: '$CXX app.cpp "-Wl,@$MATRIX_LIBS_FILE" -o app', artifacts: app}
)");
  EXPECT_EQ(cells.at(0).size.value().files.size(), 1U);
  EXPECT_EQ(cells.at(1).size.value().files.at(1).name, "libcudart.so.11.0");
}

TEST_F(Project, NvJitLinkFollowsTheLinkModeOnlyWhereTheProjectUsesIt) {
  make_cublas(folder / "cuda");
  output_of({{"sh", "-ec", R"(echo "int nvJitLinkAnswer(void) { return ANSWER; }" >a.c
      gcc -DANSWER=1 -shared a.c -Wl,-soname,libnvJitLink.so.12 -o libnvJitLink.so.12
      gcc -DANSWER=2 -fPIC -c a.c && ar rc libnvJitLink_static.a a.o)"},
             {},
             folder / "cuda/lib"});
  write_file(source / "app.cpp", R"(extern "C" int nvJitLinkAnswer(); // As in <nvJitLink.h>.
                                    int main() { __builtin_printf("a: %d us", nvJitLinkAnswer()); })");
  EXPECT_THAT(answers_of_app("axes: {cuda: 11.8, link: [dynamic, static], LDFLAGS: ['', -s]}"),
              ::testing::UnorderedElementsAre(1, 1, 2, 2));
  EXPECT_EQ(cells.at(0).size.value().files.at(1).library, "nvjitlink");
  EXPECT_EQ(cells.back().size.value().files.size(), 1U);

  write_file(source / "app.cpp", R"(extern "C" int cublasAnswer();
                                    int main() { __builtin_printf("a: %d us", cublasAnswer()); })");
  EXPECT_THAT(answers_of_app("axes: {cuda: 11.8, link: static}"), ElementsAre(2));
  EXPECT_FALSE(cells.at(0).link.has("nvjitlink"));
}

TEST_F(Project, InitHandsTheArchitecturesToAnNvccThatCMakeDoesNotStart) {
  make_cublas(folder / "cuda");
  write_file(source / "Makefile",
             "app.so:\n\techo $$NVCC_APPEND_FLAGS >$@; cp $@ " + (folder / "flags").string());
  write_file(source / "app.cu", "");
  ASSERT_EQ(run_process({{matrix_path().parent_path() / "matrix", "init"}, {}, source}).status, 0);
  run(replace_all(read_file(source / "matrix.yaml"), "[12.8]", "[11.8]") + "sources: {cuda: ../cuda}\n",
      {"--only", "architectures=80-real;90"});
  EXPECT_THAT(read_file(folder / "flags"), HasSubstr("-gencode=arch=compute_80,code=sm_80 "));

  fs::remove(source / "matrix.yaml");
  write_file(source / "setup.py", "");
  ASSERT_EQ(run_process({{matrix_path().parent_path() / "matrix", "init"}, {}, source}).status, 0);
  EXPECT_THAT(read_file(source / "matrix.yaml"), HasSubstr("$MATRIX_GENCODE\" python3 -m pip wheel"));
}

TEST_F(Project, InitWritesTheMatrixOfTheProjectInTheFolder) {
  write_file(source / "pyproject.toml", "[build-system]\n");
  write_file(source / "CMakeLists.txt", "target_link_libraries(app CUDA::cusolver)\n");
  write_file(source / "app.cu", "// Not cuRAND.\n");
  ASSERT_EQ(run_process({{matrix_path().parent_path() / "matrix", "init"}, {}, source}).status, 0);
  EXPECT_THAT(read_file(source / "matrix.yaml"), AllOf(HasSubstr("dist/*.whl"), HasSubstr("external")));
  const Json plan =
      parse_json(run_matrix({"plan", source / "matrix.yaml", "--offline", "--json"}, shell).output, "");
  ASSERT_EQ(plan["cells"].size(), 4U);
  EXPECT_EQ(plan["cells"][1]["link"]["others"], (Json{{"cusolver", "static"}, {"cusparse", "static"}}));
  EXPECT_EQ(plan["cells"][1]["link"]["cublas"], "static");
}

}  // namespace
}  // namespace matrix::testing
