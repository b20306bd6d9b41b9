#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {
namespace {

using ::testing::UnorderedElementsAre;

class Minimize : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto found = fixture_tree("8.0.5");
    if (!found) GTEST_SKIP() << no_fixture;
    tree = *found;
    archive = tree / "lib/libcudnn_static.a";
    link_with_fixture(binary, {archive});
  }

  ProcessResult run(const fs::path& linked, const std::vector<std::string>& more = {}) const {
    std::vector<std::string> arguments = {"minimize", "--archive", archive, "--binary", linked};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return run_matrix(arguments);
  }

  Json answer(const fs::path& linked, std::vector<std::string> more = {}) const {
    more.insert(more.begin(), "--json");
    const ProcessResult result = run(linked, more);
    EXPECT_EQ(result.status, 0) << result.errors;
    return parse_json(result.output, "the output");
  }

  static std::vector<std::string> members(const Json& json) {
    return from_json<std::vector<std::string>>(json.at("members"));
  }

  TemporaryFolder folder;
  fs::path binary = folder / "libapp.so";
  fs::path tree;
  fs::path archive;
};

TEST_F(Minimize, FindsHoldersRegistrarsAndWhatTheyPullIn) {
  const Json json = answer(binary);
  EXPECT_THAT(members(json), UnorderedElementsAre("fprop_turing.cu.o", "fprop_ampere.cu.o", "dgrad.cu.o",
                                                  "dgrad_registration.cpp.o", "wgrad_registration.cpp.o"));
  EXPECT_EQ(json["lost"], 10);
  EXPECT_EQ(json["unused"], 3);
  EXPECT_EQ(json["proof"], Json({{"method", "partial-link"}, {"lost", 0}}));
  uint64_t bytes = 0;
  for (const auto& name : members(json)) bytes += output_of({.arguments = {"ar", "p", archive, name}}).size();
  EXPECT_EQ(json["bytes"], bytes);
  EXPECT_THAT(run(binary).output, HasSubstr("holds 3 kernels; pulled in by dgrad_registration.cpp.o"));
}

TEST_F(Minimize, LeavesOutWhatTheTargetGpuCannotRun) {
  const Json json = answer(binary, {"--gpu", "A100"});
  EXPECT_EQ(json["lost_by_sm"], Json({{"sm_80", 3}}));
  EXPECT_THAT(members(json), Not(::testing::Contains("fprop_turing.cu.o")));
  EXPECT_THAT(run(binary, {"--gpu", "sm_60"}).output, HasSubstr("no kernel for these GPUs"));
}

TEST_F(Minimize, TheResponseFileWorksAtEitherEndOfTheLine) {
  const fs::path out = folder / "it's \"out\"";
  const std::string response = "@" + answer(binary, {"--out", out})["response_file"].get<std::string>();
  for (const auto& inputs :
       {std::vector<std::string>{response, archive}, std::vector<std::string>{archive, response}}) {
    link_with_fixture(folder / "fixed.so", inputs);
    EXPECT_THAT(members(answer(folder / "fixed.so")), IsEmpty());
  }
}

TEST_F(Minimize, AKernelThatIsPresentButUnregisteredIsStillLost) {
  output_of({.arguments = {"ar", "x", archive, "dgrad.cu.o"}, .folder = folder.path()});
  link_with_fixture(folder / "half.so", {folder / "dgrad.cu.o", archive});
  const Json json = answer(folder / "half.so", {"--explain", "dgrad", "--gpu", "sm_90"});
  EXPECT_THAT(members(json), UnorderedElementsAre("fprop_ampere.cu.o", "dgrad_registration.cpp.o",
                                                  "wgrad_registration.cpp.o"));
  EXPECT_THAT(json["explanations"][0]["reason"].get<std::string>(),
              HasSubstr("in the binary, but never registered"));
}

TEST_F(Minimize, ExplainsEachFate) {
  const Json json = answer(binary, {"--explain", "*", "--gpu", "sm_90"});
  std::string lines;
  for (const auto& each : json["explanations"]) {
    lines += fmt::format("{} | {} | {}\n", each["kernel"].get<std::string>(), each["fate"].get<std::string>(),
                         each["reason"].get<std::string>());
  }
  EXPECT_THAT(
      lines,
      AllOf(
          HasSubstr("sgemm(fixture::Forward) | present | kept: cudnnConvolutionForward (convolution.cu.o)\n"),
          HasSubstr("jit-only | kept, as PTX only: cudnnConvolutionForward (convolution.cu.o) -> "
                    "fixture::nchw_to_nhwc(float*) (transform.cu.o)\n"),
          HasSubstr("unused | dropped with functions that the binary does not call, such as cudnnCTCLoss"),
          HasSubstr("128x64(fixture::Forward) | lost | dropped: no public function reaches its member\n"),
          HasSubstr("shared_only(float*) | never-in-archive")));
}

TEST_F(Minimize, RelinksWithTheUsersCommandAndLeavesTheirBinaryAlone) {
  const std::string before = read_file(binary);
  const Json json =
      answer(binary, {"--", "g++", "-shared", "-Wl,-u,cudnnConvolutionForward", archive, "-o", binary});
  EXPECT_EQ(json["proof"]["method"], "relink");
  EXPECT_EQ(json["proof"]["lost"], 0);
  EXPECT_EQ(read_file(binary), before);
}

TEST_F(Minimize, AProofThatFailsExitsWithOne) {
  write_file(folder / "deaf", fmt::format("#!/bin/sh\ncp {} \"$3\"\n", shell_quote(binary.string())));
  fs::permissions(folder / "deaf", fs::perms::owner_all);
  const ProcessResult result = run(binary, {"--", folder / "deaf", "-o", "unused"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.output, HasSubstr("10 kernels STILL LOST"));
}

TEST_F(Minimize, BadInputSaysWhatIsWrong) {
  const auto refusal = [](const ProcessResult& result) {
    return result.status == 2 ? result.errors : "accepted";
  };
  EXPECT_THAT(refusal(run(archive)), HasSubstr("its format is 'archive'"));
  EXPECT_THAT(refusal(run(binary, {"--archive", binary})), HasSubstr("libapp.so: not a static library"));
  EXPECT_THAT(refusal(run(binary, {"--reference", matrix_path()})), HasSubstr("not the same library"));
  EXPECT_THAT(refusal(run(binary, {"--", "g++", "app.o"})), HasSubstr("-o FILE"));
  EXPECT_THAT(refusal(run(folder / "missing.so")), HasSubstr("missing.so"));
}

TEST_F(Minimize, TheCMakeFunctionRestoresTheKernelsUntilTheArchiveChanges) {
  const fs::path project = folder / "a project";
  answer(binary, {"--out", project});
  fs::remove_all(project / "objects");
  fs::copy(archive, project);
  write_file(project / "app.c",
             "int cudnnConvolutionForward(void); int app(void) { return cudnnConvolutionForward(); }");
  write_file(project / "CMakeLists.txt",
             "cmake_minimum_required(VERSION 3.18)\nproject(app C)\ninclude(minimal.cmake)\n"
             "add_library(app SHARED app.c)\nmatrix_link_minimal(app ARCHIVES libcudnn_static.a)\n");
  output_of({.arguments = {"cmake", "-S", project, "-B", project / "build"}});
  const Command build{.arguments = {"cmake", "--build", project / "build"}};
  output_of(build);
  const fs::path built = project / "build/libapp.so";
  EXPECT_EQ(answer(built)["lost"], 0);
  const auto linked_at = fs::last_write_time(built);
  output_of(build);
  EXPECT_EQ(fs::last_write_time(built), linked_at);

  // As a package manager would leave it: older than the last build.
  output_of({.arguments = {"ar", "d", project / "libcudnn_static.a", "ctc_loss.cu.o"}});
  fs::last_write_time(project / "libcudnn_static.a", linked_at - std::chrono::hours(24));
  const ProcessResult stale = run_process(build);
  EXPECT_FALSE(stale.ok());
  EXPECT_THAT(stale.errors, HasSubstr("SHA-256"));
}

}  // namespace
}  // namespace matrix::testing
