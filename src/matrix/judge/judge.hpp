#pragma once

#include <string>

#include "core/results/results.hpp"
#include "core/suite/suite.hpp"

namespace matrix::judge {

// Fills in, afresh, the comparisons, causes, models, relations and `overall` of every cell's timings. Call it
// once `baseline`, `link`, `size`, `coverage` and the kernel index are set: causes quote them.
void judge(Results& results, const Suite& suite);

}  // namespace matrix::judge
