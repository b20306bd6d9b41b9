#include "matrix/judge/cell_index.hpp"

namespace matrix::judge {

CellIndex::CellIndex(const Results& results) : results_(results) {
  for (const auto& cell : results.cells) {
    by_id_.emplace(cell.id, &cell);
    if (!by_axes_.emplace(cell.axes, &cell).second || cell.axes.empty()) by_axes_[cell.axes] = nullptr;
  }
}

const CellResult* CellIndex::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

const CellResult* CellIndex::find_same(const CellResult& other) const {
  const auto found = by_axes_.find(other.axes);
  return found != by_axes_.end() && found->second != nullptr ? found->second : find(other.id);
}

const CellResult* CellIndex::baseline_of(const CellResult& cell) const {
  const CellResult* const baseline = find(cell.baseline);
  return baseline != nullptr && baseline->status == CellStatus::ok ? baseline : nullptr;
}

void compare_sizes(Results& results) {
  const CellIndex index(results);
  for (auto& cell : results.cells) {
    const CellResult* const baseline = index.baseline_of(cell);
    if (!cell.size || baseline == nullptr || !baseline->size) continue;
    cell.size->increase_bytes =
        static_cast<int64_t>(cell.size->shipped_bytes - baseline->size->shipped_bytes);
    cell.size->deflated_increase_bytes =
        static_cast<int64_t>(cell.size->deflated_bytes - baseline->size->deflated_bytes);
  }
}

}  // namespace matrix::judge
