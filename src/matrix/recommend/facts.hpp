#pragma once

#include "check/timing/difference.hpp"

namespace matrix::recommend {

struct ComparedCell {
  const CellResult& cell;
  const check::Subject& subject;
  // Null if it has none, or is the baseline.
  const check::Subject* baseline;
  const std::vector<check::RunDifference>& against_baseline;
  // What the team ships today, which may be the cell itself; or null.
  const check::Subject* today;
};

// Sentences on a built cell's size, kernels and speed. Each counts only what was compared. `axes` are those
// that a sentence may name.
std::vector<std::string> facts_of(const ComparedCell& compared,
                                  const std::vector<std::string>& served_only_by_others,
                                  const std::vector<std::string>& axes);

}  // namespace matrix::recommend
