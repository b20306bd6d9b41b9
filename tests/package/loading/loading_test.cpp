// Whether a package will load, over libraries that the test links.
#include "core/binary/synthetic.hpp"
#include "core/system/files.hpp"
#include "core/system/process.hpp"
#include "package/inspect/summary.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

class Loading : public ::testing::Test {
 protected:
  // Its soname is its file's name.
  void link(const std::string& path, const std::string& source, const std::string& options = "") const {
    write_file(folder / "source.cpp", source);
    fs::create_directories((folder / path).parent_path());
    const std::string command =
        fmt::format("g++ -shared -fPIC source.cpp -o {} -Wl,-soname,{},--no-as-needed {}", path,
                    fs::path(path).filename().string(), options);
    output_of({.arguments = {"sh", "-ec", command}, .folder = folder.path()});
  }
  package::Summary summary() const {
    return package::summarise(binary::read_package("p", {folder / "p"}), {});
  }
  std::vector<std::string> findings() const {
    std::vector<std::string> lines;
    for (const Problem& finding : summary().findings)
      lines.push_back(fmt::format("{} {}: {}", name_of(finding.severity), finding.kind, finding.summary));
    return lines;
  }

  TemporaryFolder folder;
};

TEST_F(Loading, ALibraryIsMissingUnlessADependencyMayBringIt) {
  link("libtorch.so", "");
  link("libc10.so", "");
  link("libcufft.so.11", "");
  link("p/app/ext.so", "", "libtorch.so libc10.so libcufft.so.11 -lm");
  write_file(folder / "p/app-1.dist-info/METADATA", "Name: app\nRequires-Dist: numpy\n");
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("warning missing-library: libc10.so and libtorch.so"),
                                      HasSubstr("note external-library: libcufft.so.11")));
  write_file(folder / "p/app-1.dist-info/METADATA", "Name: app\r\nRequires-Dist: Torch (>=2)\r\n");
  EXPECT_THAT(findings(), IsEmpty());
  write_file(folder / "p/torch-2.dist-info/METADATA", "Name: torch\n");
  EXPECT_THAT(findings(), ::testing::Contains(HasSubstr("missing-library")));
}

TEST_F(Loading, ADllNeedsWhatItImports) {
  write_file(folder / "p/app/ext.pyd",
             dll_of(".idata", "", {"KERNEL32.dll", "python312.dll", "Core.DLL", "cublasLt64_12.dll"}));
  EXPECT_THAT(findings(), ElementsAre(HasSubstr("warning missing-library: Core.DLL"),
                                      HasSubstr("note external-library: cublasLt64_12.dll")));
  write_file(folder / "p/app.libs/core.dll", dll_of(".data", "x"));
  write_file(folder / "p/app-1.dist-info/METADATA", "Name: app\nRequires-Dist: nvidia-cublas-cu12\n");
  EXPECT_THAT(findings(), IsEmpty());
  write_file(folder / "p/app-1.dist-info/METADATA", "Name: app\n");
  write_file(folder / "p/app.libs/cublas64_12.dll", dll_of(".idata", "", {"cublasLt64_12.dll"}));
  EXPECT_THAT(findings(), ::testing::Contains(HasSubstr("error missing-library: cublasLt64_12.dll")));
}

TEST_F(Loading, VersionsAreMixedOnlyWithinOneEnvironment) {
  const auto mixed = [&] {
    std::vector<std::string> lines = findings();
    std::erase_if(lines, [](const std::string& line) { return !line.starts_with("error mixed-versions"); });
    return lines;
  };
  int minor = 0;
  link("libcudnn.so.9", "");
  const auto install = [&](const std::string& place) {
    fs::create_directories(folder / "p" / place);
    fs::copy_file(folder / "libcudnn.so.9",
                  folder / "p" / place / fmt::format("libcudnn.so.9.{}.0", ++minor));
  };
  for (const char* place :
       {"usr/lib", "usr/local/cuda-12.4/lib64", "opt/conda/lib", "opt/conda/envs/old/lib",
        "opt/conda/pkgs/cudnn/lib", "srv/venv/lib", "opt/python/lib/site-packages/nvidia"})
    install(place);
  for (const char* mark : {"opt/conda/conda-meta/a.json", "opt/conda/envs/old/conda-meta/a.json",
                           "opt/conda/pkgs/cudnn/info/index.json", "srv/venv/pyvenv.cfg"})
    write_file(folder / "p" / mark, "{}");
  EXPECT_THAT(mixed(), IsEmpty());
  install("opt/conda/envs/old/lib/site-packages/nvidia");
  EXPECT_THAT(mixed(), ElementsAre(AllOf(HasSubstr("9.4.0"), HasSubstr("9.8.0"))));
  install("usr/local/lib/site-packages/nvidia");
  EXPECT_THAT(mixed(), ::testing::Contains(AllOf(HasSubstr("9.1.0"), HasSubstr("9.9.0"))));
}

TEST_F(Loading, AnOlderLibraryLacksASymbol) {
  write_file(folder / "versions", "V1 { global: *; };");
  const std::string versioned = "-Wl,--version-script,versions";
  link("libjit.so.12", R"(extern "C" void create_12_4() {})", versioned);
  link("libcore.so", "namespace core { void fresh() {} }");
  link("p/a/libapp.so",
       R"(extern "C" void create_12_4(), PyErr_Clear(); namespace core { void fresh(); }
          void use() { create_12_4(); PyErr_Clear(); core::fresh(); })",
       "libjit.so.12 libcore.so '-Wl,-rpath,$ORIGIN/../b'");
  link("p/b/libjit.so.12", R"(extern "C" void create_12_1() {})", versioned);
  link("p/b/libcore.so", "namespace core { void stale() {} }");
  EXPECT_THAT(
      findings(),
      ElementsAre(
          "error undefined-symbol: a/libapp.so needs 1 symbol that b/libcore.so lacks: core::fresh()",
          "error undefined-symbol: a/libapp.so needs 1 symbol that b/libjit.so.12 lacks: create_12_4"));
  for (const char* name : {"libjit.so.12", "libcore.so"}) fs::rename(folder / name, folder / "p/b" / name);
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Loading, ALoaderNeedsItsPartsAndStubsAreNoCopy) {
  link("p/libcudnn-463fd6d5.so.9", R"(const char* part = "libcudnn_graph.so.%d";)");
  link("p/libapp.so", R"(const char* real = "libcublas.so.12"; extern "C" void cublasCreate_v2() {})",
       "p/libcudnn-463fd6d5.so.9 '-Wl,-rpath,$ORIGIN'");
  EXPECT_THAT(findings(),
              ElementsAre(HasSubstr("error missing-library: cuDNN's loader libcudnn-463fd6d5.so.9")));
  link("p/libcudnn_graph.so.9", "");
  link("libcufft.so.11", "");
  link("p/libfft.so", R"(extern "C" void cufftDropped() {})", "libcufft.so.11");
  write_file(folder / "p/app-1.dist-info/METADATA", "Requires-Dist: nvidia-cufft-cu12\n");
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_F(Loading, ASecondCopyIsShadowedAndAnUnnamedOneUnused) {
  link("p/a/libcudart.so.12", "");
  link("p/b/libcudart.so.12", "char newer[9000] = {1};");
  link("p/a/libcurand.so.10", "");
  output_of({.arguments = {"tar", "cf", "p/cached.tar", "p/b"}, .folder = folder.path()});
  link("p/libapp.so", R"(const char* compiler = "libnvrtc.so.12";)",
       "p/a/libcudart.so.12 '-Wl,-rpath,$ORIGIN/a'");
  EXPECT_THAT(findings(),
              ElementsAre(HasSubstr("warning shadowed-library: libcudart.so.12 is there 2 times"),
                          HasSubstr("note unused-library: no binary of yours leads to a/libcurand.so.10")));
  EXPECT_THAT(summary().notes, ::testing::Contains(HasSubstr("libapp.so (with libnvrtc)")));
}

TEST_F(Loading, AnEnvironmentIsBrokenDownByPackage) {
  write_file(folder / "p/lib/site/a,b.py", std::string(500, 'a'));
  write_file(folder / "p/lib/site/app-1.0.dist-info/RECORD", "\"a,b.py\",sha256=x,500\r\n");
  write_file(folder / "p/bin/tool", std::string(300, 'b'));
  write_file(folder / "p/conda-meta/tool-2-h0.json", R"({"files": ["bin/tool"]})");
  std::vector<std::string> lines;
  for (const auto& share : summary().by_package)
    lines.push_back(fmt::format("{} {}", share.name, share.bytes));
  EXPECT_THAT(lines, ElementsAre("app 1.0 500", "tool-2-h0 300", "[no package] 46"));
}

}  // namespace
}  // namespace matrix::testing
