#pragma once

#include <string>

#include "core/results/results.hpp"
#include "core/suite/suite.hpp"

namespace matrix::judge {

// Fills in, afresh, the comparisons, causes, models, relations and `overall` of every cell's timings. Call it
// once `baseline`, `link`, `size`, `coverage` and the kernel index are set: causes quote them.
void judge(Results& results, const Suite& suite);

// The same for one of a cell's runs. Without the suite, its relations stay as they are.
void judge_run(const Results& results, const CellResult& cell, const CellResult* baseline, GpuRun& run,
               const Suite* suite);

}  // namespace matrix::judge
