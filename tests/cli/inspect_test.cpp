#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "testing/driver.hpp"
#include "testing/errors.hpp"
#include "testing/fixture.hpp"

namespace matrix::testing {
namespace {

using PlainJson = nlohmann::json;

class InspectAndDiff : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto tree = fixture_tree("8.0.5");
    if (!tree) GTEST_SKIP() << no_fixture;
    archive = *tree / "lib/libcudnn_static.a";
    link_with_fixture(linked, {archive, "-Wl,--exclude-libs,ALL"});
  }

  // Its objects are equal whatever the order of their keys.
  static PlainJson answer(std::vector<std::string> arguments, int status = 0) {
    arguments.emplace_back("--json");
    const ProcessResult result = run_matrix(arguments);
    EXPECT_EQ(result.status, status) << result.errors;
    return PlainJson::parse(result.output);
  }

  static std::string refusal(const std::vector<std::string>& arguments) {
    const ProcessResult result = run_matrix(arguments);
    return result.status == 2 ? result.errors : "accepted";
  }

  TemporaryFolder folder;
  fs::path linked = folder / "libapp.so";
  fs::path archive;
};

TEST_F(InspectAndDiff, InspectAccountsForEveryByteAndKernel) {
  const PlainJson json = answer({"inspect", archive, linked});
  EXPECT_EQ(json["bytes"], fs::file_size(archive) + fs::file_size(linked));
  EXPECT_EQ(json["kernels"], 22);
  EXPECT_EQ(json["kernels_by_sm"], PlainJson({{"sm_75", 8}, {"sm_80", 7}, {"sm_90", 7}}));
  for (const char* list : {"files", "by_sm", "by_kind", "by_section", "by_family", "by_member"}) {
    uint64_t bytes = 0;
    for (const auto& row : json[list]) bytes += row["bytes"].get<uint64_t>();
    EXPECT_EQ(bytes, json["bytes"]) << list;
  }
  EXPECT_THAT(run_matrix({"inspect", archive, "--all"}).output,
              AllOf(HasSubstr("cuDNN 8.0.5"), HasSubstr("dgrad.cu.o"),
                    HasSubstr("convolution fprop fp16 tensor cores")));
}

TEST_F(InspectAndDiff, CheckFailsOnlyOnAFinding) {
  EXPECT_EQ(answer({"inspect", linked, "--gpu", "RTX 3090", "--check"})["gpus"][0]["uses"],
            PlainJson({"sm_80", "compute_75"}));
  EXPECT_EQ(answer({"inspect", linked, "--gpu", "V100"})["findings"][0]["kind"], "no-code-for-gpu");
  EXPECT_EQ(answer({"inspect", linked, "--size-budget", "1kB", "--check"}, 1)["findings"][0]["kind"],
            "over-budget");
}

TEST_F(InspectAndDiff, DiffFailsOnALossUntilItIsAllowed) {
  EXPECT_EQ(answer({"diff", archive, linked}, 1)["lost_by_sm"],
            PlainJson({{"sm_75", 4}, {"sm_80", 3}, {"sm_90", 3}}));
  EXPECT_EQ(answer({"diff", archive, linked, "--gpu", "8.6"}, 1)["lost"], 3);
  EXPECT_EQ(answer({"diff", linked, archive})["gained"], 10);
  EXPECT_THAT(run_matrix({"diff", archive, linked, "--markdown"}).output,
              AllOf(HasSubstr("### Failed: 10 kernels are lost"), HasSubstr("| convolution dgrad fp32 |")));
  write_file(folder / "known.txt",
             "\xEF\xBB\xBF"
             "family: convolution*\r\nctc_loss*\r\n");
  EXPECT_EQ(answer({"diff", archive, linked, "--allow", folder / "known.txt"})["allowed"], 10);
}

TEST_F(InspectAndDiff, BadInputIsNamed) {
  write_file(folder / "notes.txt", "text");
  write_file(folder / "app.whl", "text");
  write_file(folder / "tree/cut.so", read_file(linked, 5000));
  for (const char* name : {"notes.txt", "app.whl", "missing.so", "tree/cut.so"}) {
    EXPECT_THAT(refusal({"inspect", folder / name}), HasSubstr(name));
    EXPECT_THAT(refusal({"diff", folder / name, linked}), HasSubstr(name));
  }
  EXPECT_THAT(refusal({"inspect", folder / "tree"}), HasSubstr("cut.so: truncated"));
  EXPECT_THAT(refusal({"diff", linked, folder / "tree"}), HasSubstr("cut.so: truncated"));
  EXPECT_THAT(refusal({"inspect", linked, "--gpu", "A200"}), HasSubstr("'A200'"));
  EXPECT_THAT(run_matrix({"inspect", matrix_path()}).output, HasSubstr("holds no GPU code"));
}

}  // namespace
}  // namespace matrix::testing
