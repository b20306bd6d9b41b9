#include "matrix/builder/vendor/vendor_link.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {

using namespace plan;
using namespace provision;
using namespace builder;

namespace {

std::string link_line(const std::string& cudnn_version, LinkMode cudnn, LinkMode cublas,
                      const std::string& first = "") {
  const TemporaryFolder cuda;
  for (const std::string name :
       {"cudart_static", "culibos", "nvrtc_static", "nvrtc-builtins_static", "nvptxcompiler_static"})
    write_file(cuda / "lib" / ("lib" + name + ".a"), "");
  const LinkInput cudnn_input{
      "cudnn",
      cudnn,
      {"ops", "cnn"},
      cudnn == LinkMode::minimal ? std::vector<fs::path>{"orphan.o"} : std::vector<fs::path>{}};
  const auto words = link_arguments({cudnn_input, {"cublas", cublas, {"blas", "blasLt"}}},
                                    {{.home = cuda.path()}, {.version = cudnn_version}}, first);
  return replace_all(shell_join(words), (cuda / "lib/").string(), "");
}

TEST(LinkLine, StaticCudnnComesFirstWithWhatItNeedsAfterIt) {
  EXPECT_EQ(
      link_line("9.10.1", LinkMode::minimal, LinkMode::whole_archive),
      "orphan.o -Wl,--start-group ops cnn -Wl,--end-group -Wl,--whole-archive blas blasLt "
      "-Wl,--no-whole-archive "
      "libnvrtc_static.a libnvrtc-builtins_static.a libnvptxcompiler_static.a -l:libz.so.1 libculibos.a "
      "libcudart_static.a "
      "-ldl -lrt -pthread");
}

TEST(LinkLine, ALibraryThatStandsBeforeItsCallerIsNamedOnceMore) {
  EXPECT_EQ(
      link_line("8.0.5", LinkMode::plain_static, LinkMode::whole_archive, "cublas"),
      "-Wl,--whole-archive blas blasLt -Wl,--no-whole-archive -Wl,--start-group ops cnn -Wl,--end-group "
      "-Wl,--start-group blas blasLt -Wl,--end-group libnvrtc_static.a libnvrtc-builtins_static.a "
      "libnvptxcompiler_static.a libculibos.a libcudart_static.a -ldl -lrt -pthread");
}

TEST(LinkLine, ZlibIsNeededFromCudnn83) {
  EXPECT_THAT(link_line("8.2.1", LinkMode::plain_static, LinkMode::dynamic), Not(HasSubstr("-l:libz.so.1")));
  EXPECT_THAT(link_line("8.3.2", LinkMode::plain_static, LinkMode::dynamic), HasSubstr("-l:libz.so.1"));
  EXPECT_THAT(link_line("8.3.2", LinkMode::dynamic, LinkMode::dynamic),
              AllOf(Not(HasSubstr("-l:libz.so.1")), Not(HasSubstr("culibos"))));
}

}  // namespace
}  // namespace matrix::testing
