#pragma once

#include <unordered_map>

#include "core/results/results.hpp"

namespace matrix::judge {

// Points into the results, which must outlive it.
class CellIndex {
 public:
  explicit CellIndex(const Results& results);

  const Results& results() const { return results_; }
  const CellResult* find(const std::string& id) const;
  // The cell with the same axes' values as one of another run, whose id depends on the order of its axes.
  const CellResult* find_same(const CellResult& other) const;
  // Null unless the baseline was built. A baseline is its own.
  const CellResult* baseline_of(const CellResult& cell) const;

 private:
  const Results& results_;
  std::unordered_map<std::string_view, const CellResult*> by_id_;
  // Null where several cells share their axes, as when they differ only in a password.
  std::map<Axes, const CellResult*> by_axes_;
};

// Sets each cell's increase in size over its baseline.
void compare_sizes(Results& results);

}  // namespace matrix::judge
