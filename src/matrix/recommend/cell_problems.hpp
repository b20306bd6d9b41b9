#pragma once

#include "matrix/recommend/candidate.hpp"

namespace matrix::recommend {

// One problem of one cell, whatever the reader's limits are. A slower suite and a slower case are both
// `too_slow`.
struct CellProblem {
  Obstacle kind = Obstacle::lost_kernels;
  std::string cell;
  // Those with the same kind and key make one pitfall.
  std::string key;
  // Ranks those of one kind.
  double extent = 0;
  Problem problem;
  // Where the evidence is, for a problem with one case; and the cell that it was compared with.
  std::string gpu;
  std::string case_name;
  std::string reference;
  // For lost kernels: the choices that keep them ("link minimal"), and the bytes that each adds.
  std::map<std::string, int64_t> keepers;
};

// Every cell's faults and lost kernels.
std::vector<CellProblem> problems_of(const Candidates& cells);

// Adds one if a case or the suite is surely slower.
void add_slowdown(std::vector<CellProblem>& problems, const check::RunDifference& run);

// Gravest first, and else in the order of the cells.
void sort_problems(std::vector<CellProblem>& problems);

}  // namespace matrix::recommend
