// The command lines alone. tests/ci/containers_test.py runs real engines.
#include "matrix/builder/backends.hpp"

#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

using builder::ContainerBackend;
using plan::Unavailable;
using provision::Engine;
using ::testing::Contains;
using ::testing::IsSupersetOf;

const Job job{{{"c++", "a b.cpp"}}, {"/store/trees/x", "/home/a, \"b\""}, {"/store/entry"}, "GPU-1"};

TEST(Container, HasNoNetworkAndWritesOnlyItsEntry) {
  const auto words = ContainerBackend({"docker"}, "image", "sha256:1", "/store").arguments(job, "name");
  EXPECT_THAT(words, IsSupersetOf({"--network=none", "--gpus=device=GPU-1", "--entrypoint=c++", "a b.cpp"}));
  EXPECT_THAT(words, Contains(fmt::format("--user={}:{}", getuid(), getgid())));
}

// Podman before 4.1 splits the value at each comma, and takes a quote for part of a name.
TEST(Container, QuotesAMountOnlyWhereItsPathNeedsIt) {
  EXPECT_THAT(
      ContainerBackend({"docker"}, "image", "sha256:1", "/store").arguments(job, "name"),
      IsSupersetOf({"--mount=type=bind,source=/store,target=/store,readonly",
                    "--mount=type=bind,source=/store/entry,target=/store/entry",
                    R"(--mount=type=bind,"source=/home/a, ""b""","target=/home/a, ""b""",readonly)"}));
}

TEST(Container, MountsNoSystemFolder) {
  const auto reading = [](const char* folder) {
    return ContainerBackend({"docker"}, "image", "sha256:1", "/store")
        .arguments({{{"c++"}}, {folder}}, "name");
  };
  for (const char* folder : {"/usr/lib/x86_64-linux-gnu", "/usr/include", "/lib64"})
    EXPECT_THAT(error_of<Unavailable>([&] { reading(folder); }), HasSubstr("--backend host")) << folder;
  EXPECT_THAT(reading("/libraries/cudnn"), Contains(HasSubstr("source=/libraries/cudnn")));
}

TEST(Container, RootlessPodmanRunsAsItsRootAndNamesGpusByCdi) {
  const Engine podman{.program = "podman", .podman = true, .rootless = true};
  const auto words = ContainerBackend(podman, "image", "sha256:1", "/store").arguments(job, "name");
  EXPECT_THAT(words, AllOf(Contains("--device=nvidia.com/gpu=GPU-1"), Contains("--user=0:0")));
}

}  // namespace
}  // namespace matrix::testing
