#include "package/split/grouping.hpp"

#include <algorithm>
#include <map>
#include <optional>

namespace matrix::package {
namespace {

class Grouper {
 public:
  Grouper(const std::vector<uint64_t>& sizes, uint64_t shared_bytes, uint64_t budget,
          const std::function<uint64_t(const Group&)>& size_of)
      : sizes_(sizes), shared_bytes_(shared_bytes), budget_(budget), size_of_(size_of) {}

  // Places the parts from `next` on, in at most `most` groups.
  bool place(size_t next, size_t most, bool neighbours_only, std::vector<Group>& groups) {
    if (next == sizes_.size())
      return std::ranges::all_of(groups, [&](const Group& group) { return fits(group); });
    for (size_t index = neighbours_only && next > 0 ? groups.size() - 1 : 0; index < groups.size(); ++index) {
      groups[index].push_back(next);
      if (may_fit(groups[index]) && place(next + 1, most, neighbours_only, groups)) return true;
      groups[index].pop_back();
    }
    if (groups.size() == most) return false;
    groups.push_back({next});
    if (place(next + 1, most, neighbours_only, groups)) return true;
    groups.pop_back();
    return false;
  }

 private:
  // Parts that use the same PTX or cubins count those twice, so the sum is too high by up to this much.
  static constexpr double slack = 1.15;

  bool may_fit(const Group& group) const {
    for (const auto& [tried, fitted] : built_) {
      if (!fitted && std::ranges::includes(group, tried)) return false;
    }
    uint64_t sum = shared_bytes_;
    for (const size_t part : group) sum += sizes_[part] - std::min(sizes_[part], shared_bytes_);
    return static_cast<double>(sum) <= static_cast<double>(budget_) * slack;
  }

  bool fits(const Group& group) {
    if (group.size() > 1 && !built_.contains(group)) built_[group] = size_of_(group) <= budget_;
    return group.size() == 1 || built_[group];
  }

  const std::vector<uint64_t>& sizes_;
  uint64_t shared_bytes_;
  uint64_t budget_;
  const std::function<uint64_t(const Group&)>& size_of_;
  std::map<Group, bool> built_;
};

}  // namespace

std::vector<Group> fewest_groups(const std::vector<uint64_t>& sizes, uint64_t shared_bytes, uint64_t budget,
                                 const std::function<uint64_t(const Group&)>& size_of) {
  // The ways to group parts freely grow faster than any power of their number.
  constexpr size_t most_free_parts = 10;
  Grouper grouper(sizes, shared_bytes, budget, size_of);
  for (size_t most = 1;; ++most) {
    std::vector<Group> groups;
    if (grouper.place(0, most, true, groups) ||
        (sizes.size() <= most_free_parts && grouper.place(0, most, false, groups)))
      return groups;
  }
}

}  // namespace matrix::package
