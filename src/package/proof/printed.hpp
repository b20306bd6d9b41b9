// Compares what a program prints with each copy, as far as the original prints the same every time.
#pragma once

#include "package/proof/proof.hpp"

namespace matrix::package {

// Adds the check "output" if there is anything to compare, and a note on the rest.
void check_printed(const std::vector<workload::ProgramRun>& original,
                   const std::vector<workload::ProgramRun>& pruned, Proof& proof);

}  // namespace matrix::package
