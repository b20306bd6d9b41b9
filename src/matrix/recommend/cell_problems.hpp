#pragma once

#include "matrix/recommend/candidate.hpp"

namespace matrix::recommend {

// A check that a cell failed, summed up for the list of what to avoid. A slower suite and a slower case both
// have the reason `too_slow`, and the check's `amount` ranks those of one reason.
struct CellCheck {
  std::string cell;
  // Those with the same reason and key make one pitfall.
  std::string key;
  check::Check check;
  // For lost kernels: the choices that keep them ("link minimal"), and the bytes that each adds.
  std::map<std::string, int64_t> keepers;
};

// Every cell's faults and lost kernels.
std::vector<CellCheck> problems_of(const Candidates& cells);

// Adds one if a case or the suite is surely slower.
void add_slowdown(std::vector<CellCheck>& problems, const check::RunDifference& run);

// Gravest first, and else in the order of the cells.
void sort_problems(std::vector<CellCheck>& problems);

}  // namespace matrix::recommend
