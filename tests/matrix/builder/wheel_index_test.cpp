#include "check/timing/kernel_index.hpp"
#include "core/binary/synthetic.hpp"
#include "core/system/process.hpp"
#include "matrix/builder/project/artifacts.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

TEST(KernelIndex, LooksInsideAWheel) {
  const TemporaryFolder folder;
  const fs::path source = folder / "work";
  write_file(source / "app/core.so", library_of(sass({90}, {"blur"}) + ptx({80}, {"sharpen"})).bytes());
  output_of({{"python3", "-m", "zipfile", "-c", "app-1-py3-none-any.whl", "app"}, {}, source});
  const builder::Kept kept =
      builder::keep_artifacts(source, {"*.whl"}, fs::file_time_type::min(), folder.path());
  CellResult cell;
  GpuRun& timed = cell.timings.emplace_back();
  timed.gpu.sm = "sm_90";
  timed.cases.emplace_back().status = CaseStatus::failed;
  Results results;
  check::KernelIndexer(results.kernel_lists).add(cell.timings, builder::own_files(kept, folder.path()));
  const check::Subject subject = check::subject_of(results, cell);
  EXPECT_EQ(check::find_kernel({subject, &timed}, "blur").file, "app/core.so");
  EXPECT_EQ(check::find_kernel({subject, &timed}, "blur").reach, Reach::native);
  EXPECT_EQ(check::find_kernel({subject, &timed}, "sharpen").reach, Reach::jit);
  EXPECT_EQ(check::find_kernel({subject, &timed}, "rotate").reach, Reach::none);
}

}  // namespace
}  // namespace matrix::testing
