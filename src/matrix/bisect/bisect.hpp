// `matrix bisect`: each step is a run of a matrix of one or two releases, which the one check judges.
#pragma once

#include "matrix/bisect/bisection.hpp"
#include "matrix/bisect/releases.hpp"

namespace matrix::bisect {

struct Request {
  Range range;
  // Its typed axes each have one value. Without a command, its suite is timed.
  pipeline::PlanOptions plan;
  // The bad end must be this much slower, in some case.
  double slowdown = check::usual_slowdown;
  int processes = 3;
  bool all = false;
  // For the bug report.
  fs::path folder;
};

Bisection bisect(const Request& request, Store& store);

}  // namespace matrix::bisect
