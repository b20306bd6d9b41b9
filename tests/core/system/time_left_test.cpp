#include "core/system/time_left.hpp"

#include <gtest/gtest.h>

namespace matrix::testing {
namespace {

TEST(TimeLeft, FollowsTheRateSoFar) {
  EXPECT_EQ(time_left_text(10, 2, 60), ", about 15 s left");
  EXPECT_EQ(time_left_text(8, 24, 60), ", about 3 min left");
  EXPECT_EQ(time_left_text(1, 90, 60), ", about 1.5 h left");
}

TEST(TimeLeft, IsNotGivenWithoutARate) {
  EXPECT_EQ(time_left_text(0, 5, 60), "");
  EXPECT_EQ(time_left_text(8'100, 706'600'000, 25), "");
  EXPECT_EQ(time_left_text(1, 5, 0.5), "");
  EXPECT_EQ(time_left_text(5, 0, 60), "");
}

}  // namespace
}  // namespace matrix::testing
