#include "check/code/gpu_support.hpp"
#include "core/gpu/requirements.hpp"
#include "testing/errors.hpp"

namespace matrix::testing {
namespace {

TEST(OldGpus, CudnnFrom911IsNotTimedBelowSm75) {
  const Gpu volta{.name = "V100", .sm = "sm_70", .driver = "580.65.06"};
  EXPECT_EQ(why_cannot_run(volta, "12.8", "9.11.0"),
            "cuDNN 9.11.0 needs sm_75 or later, and the V100 is sm_70");
  EXPECT_EQ(why_cannot_run(volta, "12.8", "9.10.2"), "");
  EXPECT_EQ(why_cannot_run(volta, "12.8"), "");
  EXPECT_EQ(why_cannot_run({.name = "T4", .sm = "sm_75", .driver = "580.65.06"}, "12.8", "9.11.0"), "");
}

TEST(OldGpus, CudnnFrom911ServesNoneBelowSm75WhateverCodeItHolds) {
  const auto served_by = [](const char* cudnn) {
    CellResult cell{.coverage = Coverage(), .provenance = {"12.8", cudnn}};
    LibraryCoverage& library = cell.coverage->libraries.emplace_back();
    library.library = "cudnn";
    library.by_sm["sm_70"].present = library.by_sm["sm_75"].present = 1;
    return check::GpuSupport(check::subject_of(cell, {})).served();
  };
  EXPECT_THAT(served_by("9.10.2"), ElementsAre(Arch{70}, Arch{75}));
  EXPECT_THAT(served_by("9.11.0"), ElementsAre(Arch{75}));
}

}  // namespace
}  // namespace matrix::testing
