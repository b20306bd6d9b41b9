#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace matrix::inline core {

// A cell is its axes' values, in any order.
using Axes = std::map<std::string, std::string>;

// Values on one axis are alternatives, and every axis must hold.
using AxisChoices = std::map<std::string, std::vector<std::string>>;

// To the letter.
bool has_values(const Axes& cell, const Axes& values);
bool is_chosen(const Axes& cell, const AxisChoices& choices);

// Finds the cells that a user means. A value that some cell has to the letter means that one alone, since an
// axis can have both "-Os" and "-OS". Otherwise "Static" is "static", and the version "8.9" is every 8.9.x.
class CellSelector {
 public:
  // Each cell has `axes`.
  explicit CellSelector(const std::ranges::range auto& cells) {
    for (const auto& cell : cells) add(cell.axes);
  }

  // As the cells spell them, for is_chosen(). Throws InputError for an axis or a value that no cell has.
  AxisChoices resolve(const AxisChoices& typed) const;
  bool matches(const Axes& cell, const Axes& typed) const;
  bool matches_any(const Axes& cell, const std::vector<Axes>& typed) const;

 private:
  using Values = std::map<std::string, std::set<std::string>>;

  void add(const Axes& cell);
  Values::const_iterator find_axis(const std::string& typed) const;

  Values values_;
};

// By axis, the values that the matrix spells in another way than the cells do, to its own spellings.
// Those of its target GPUs stand under "gpus".
using AxisSpellings = std::map<std::string, std::map<std::string, std::string>>;
// As prefer_gpu_name() for each target GPU.
void prefer_gpu_names(const AxisSpellings& spellings);
std::string spelled_value(const AxisSpellings& spellings, const std::string& axis, const std::string& value);

// As results and plans show them: a value may be a URL with a password.
Axes shown_axes(Axes axes);

}  // namespace matrix::inline core
