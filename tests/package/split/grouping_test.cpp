#include "package/split/grouping.hpp"

#include <gmock/gmock.h>

namespace matrix::testing {
namespace {

using package::Group;

std::vector<Group> groups_within(uint64_t budget, const std::vector<uint64_t>& code) {
  constexpr uint64_t shared = 100;
  std::vector<uint64_t> sizes = code;
  for (uint64_t& size : sizes) size += shared;
  return package::fewest_groups(sizes, shared, budget + shared, [&](const Group& group) {
    uint64_t sum = shared;
    for (const size_t part : group) sum += code[part];
    return sum;
  });
}

TEST(Grouping, TakesTheFewestWheelsAndPrefersNeighbours) {
  EXPECT_EQ(groups_within(100, {10, 20, 30}), (std::vector<Group>{{0, 1, 2}}));
  EXPECT_EQ(groups_within(100, {50, 50, 50, 50}), (std::vector<Group>{{0, 1}, {2, 3}}));
  EXPECT_EQ(groups_within(100, {60, 60, 40, 40}), (std::vector<Group>{{0, 2}, {1, 3}}));
  EXPECT_EQ(groups_within(100, {51, 51, 51}), (std::vector<Group>{{0}, {1}, {2}}));
}

}  // namespace
}  // namespace matrix::testing
