#pragma once

#include "package/prune/selection.hpp"

namespace matrix::prune {

// Reads a pruned file afresh, as the loader and the driver would, and compares it with the original, whose
// fatbins are given. Returns a sentence for each fault: LIEF reads it otherwise, a segment cannot be mapped,
// a byte outside the fatbins differs in memory, or a target would load other code.
std::vector<std::string> faults_of_pruned(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Selection& selection);

// All of that but LIEF's part. Throws InputError if the pruned file cannot be read.
std::vector<std::string> faults_in_memory(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Selection& selection);

}  // namespace matrix::prune
