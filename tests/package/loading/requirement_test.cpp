#include "core/binary/packages/requirement.hpp"

#include <gmock/gmock.h>

#include "package/loading/dependencies.hpp"

namespace matrix::testing {
namespace {

using binary::parse_requirement;

TEST(Requirement, AMarkerChoosesTheSystemTheProcessorAndTheExtra) {
  const auto one = parse_requirement(
      R"(NVIDIA_cuBLAS.cu12[a, b] (>=12.1,<13); platform_system == "Linux" and (platform_machine == 'x86_64' or extra == "arm"))");
  EXPECT_EQ(one.name, "nvidia-cublas-cu12");
  EXPECT_THAT(one.extras, ::testing::ElementsAre("a", "b"));
  EXPECT_TRUE(one.applies("linux", "x86-64"));
  EXPECT_FALSE(one.applies("linux", "aarch64"));
  EXPECT_TRUE(one.applies("linux", "aarch64", "arm"));
  EXPECT_FALSE(one.applies("win32", "x86-64", "arm"));
  EXPECT_TRUE(parse_requirement("a; python_version < '3.11'").applies("linux", "x86-64"));
}

TEST(Requirement, AllowsTheVersionsThatPipDoes) {
  for (const auto& [text, version, allowed] : {std::tuple("a==2.3.0", "2.3.0+cu121", true),
                                               {"a==2.3", "2.3.0", true},
                                               {"a==2.3.*", "2.3.1", true},
                                               {"a==2.3.*", "2.4.0", false},
                                               {"a~=2.3.1", "2.4.0", false},
                                               {"a~=2.3", "2.9", true},
                                               {"a>=2,!=2.1,<3", "2.1", false},
                                               {"a>=2,<3", "10.0", false}})
    EXPECT_EQ(parse_requirement(text).allows(version), allowed) << text << " " << version;
}

TEST(Requirement, BringsOnlyTheLibrariesOfItsOwnCuda) {
  for (const auto& [text, library, brought] : {std::tuple("nvidia-cublas-cu12", "libcublasLt.so.12", true),
                                               {"nvidia-cublas-cu11", "libcublas.so.12", false},
                                               {"nvidia-cublas", "libcublas.so.13", true},
                                               {"nvidia-cufft-cu12", "libcufft.so.11", true},
                                               {"nvidia-cufft-cu12", "libcublas.so.12", false},
                                               {"nvidia-cudnn-cu12<9", "libcudnn.so.9", false},
                                               {"cuda-toolkit[cufft]==13.*", "libcufft.so.12", true},
                                               {"cuda-toolkit==13.*", "libcufft.so.12", false}})
    EXPECT_EQ(package::may_bring(parse_requirement(text), library), brought) << text << " " << library;
}

}  // namespace
}  // namespace matrix::testing
