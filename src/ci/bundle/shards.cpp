#include "ci/bundle/shards.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <unordered_map>

#include "core/system/error.hpp"
#include "core/text/units.hpp"

namespace matrix::ci {

Shard parse_shard(const std::string& typed) {
  constexpr unsigned most = 100'000;
  const auto number = [](std::string_view text) {
    unsigned value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? value : 0;
  };
  const size_t slash = typed.find('/');
  const Shard shard{number(typed.substr(0, slash)),
                    slash == std::string::npos ? 0 : number(typed.substr(slash + 1))};
  if (shard.index < 1 || shard.index > shard.count || shard.count > most)
    throw InputError("expected I/N with I from 1 to N, and N up to {}, as in 2/8; found '{}'",
                     format_count(most), typed);
  return shard;
}

std::vector<CellGroup> baseline_groups(const Results& results) {
  std::vector<CellGroup> groups;
  std::unordered_map<std::string_view, size_t> places;
  for (size_t i = 0; i < results.cells.size(); ++i) {
    const CellResult& cell = results.cells[i];
    if (cell.status != CellStatus::ok) continue;
    const auto [place, is_new] =
        places.try_emplace(cell.baseline.empty() ? cell.id : cell.baseline, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(i);
  }
  return groups;
}

std::vector<std::vector<CellGroup>> deal_groups(std::vector<CellGroup> groups, unsigned count) {
  std::ranges::stable_sort(groups, std::greater(), &CellGroup::size);
  std::vector<std::vector<CellGroup>> shards(count);
  std::set<std::pair<size_t, unsigned>> lightest_first;
  for (unsigned i = 0; i < count; ++i) lightest_first.emplace(0, i);
  for (CellGroup& group : groups) {
    const auto [cells, shard] = lightest_first.extract(lightest_first.begin()).value();
    lightest_first.emplace(cells + group.size(), shard);
    shards[shard].push_back(std::move(group));
  }
  return shards;
}

}  // namespace matrix::ci
