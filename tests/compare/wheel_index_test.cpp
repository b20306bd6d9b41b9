#include "binary/synthetic.hpp"
#include "build/artifacts.hpp"
#include "compare/kernel_index.hpp"
#include "support/process.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

TEST(KernelIndex, LooksInsideAWheel) {
  const TemporaryFolder folder;
  const fs::path source = folder / "work";
  write_file(source / "app/core.so", library_of(sass({90}, {"blur"}) + ptx({80}, {"sharpen"})).bytes());
  output_of({{"python3", "-m", "zipfile", "-c", "app-1-py3-none-any.whl", "app"}, {}, source});
  const build::Kept kept = build::keep_artifacts(source, {"*.whl"}, fs::file_time_type::min(), folder.path());
  CellResult cell;
  GpuRun& timed = cell.timings.emplace_back();
  timed.gpu.sm = "sm_90";
  timed.cases.emplace_back().status = CaseStatus::failed;
  Results results;
  compare::KernelIndexer(results).add(cell, build::own_files(kept, folder.path()));
  EXPECT_EQ(compare::find_kernel(results, timed, "blur").file, "app/core.so");
  EXPECT_EQ(compare::find_kernel(results, timed, "blur").reach, Reach::native);
  EXPECT_EQ(compare::find_kernel(results, timed, "sharpen").reach, Reach::jit);
  EXPECT_EQ(compare::find_kernel(results, timed, "rotate").reach, Reach::none);
}

}  // namespace
}  // namespace matrix::testing
