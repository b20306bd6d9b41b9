#pragma once

#include <string>
#include <vector>

#include "matrix/recommend/cell_problems.hpp"

namespace matrix::recommend {

// Cells to avoid for the same reasons. No cell is in two.
struct Pitfall {
  // The gravest first.
  std::vector<Obstacle> kinds;
  // The worst first.
  std::vector<std::string> cells;
  // "cuda 11.8, link static (4 builds)".
  std::string subject;
  std::string problem;
  // The cause, or the builds that do not have the problem and what they cost. May be empty.
  std::string way_out;
  // Where the evidence is, for a problem with one case.
  std::string gpu;
  std::string case_name;
};

// In the order of the problems. `axes` are those that a subject may name.
std::vector<Pitfall> pitfalls_of(const std::vector<CellCheck>& problems,
                                 const std::vector<Candidate>& candidates,
                                 const std::vector<std::string>& axes);

}  // namespace matrix::recommend
