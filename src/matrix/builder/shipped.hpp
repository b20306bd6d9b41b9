// Size is what ships: a cell's own binaries, and every NVIDIA library that they may load.
#pragma once

#include "core/results/built_cell.hpp"
#include "matrix/provision/provisioner.hpp"

namespace matrix::builder {

// `own` come first. The rest is the closure over what each library needs or names for dlopen, plus all of
// its parts that the profile does not drop.
std::vector<ShippedPath> shipped_files(Store& store, std::vector<ShippedPath> own,
                                       const provision::CellTrees& trees, const LinkProfile& profile);

// Throws Unavailable if the profile drops a part that its library does not have.
void check_drops(const provision::CellTrees& trees, const LinkProfile& profile);

// The SONAMEs of what the profile drops.
std::vector<std::string> dropped_libraries(const provision::CellTrees& trees, const LinkProfile& profile);

// A folder with a link to each file, under its name.
fs::path gather(Store& store, const std::string& label, const std::vector<ShippedPath>& files);

}  // namespace matrix::builder
