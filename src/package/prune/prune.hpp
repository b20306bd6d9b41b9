// Makes a built library, program, wheel or folder smaller.
#pragma once

#include "package/prune/options.hpp"
#include "package/prune/wheel.hpp"

namespace matrix::prune {

inline constexpr const char* licence_restriction =
    "NVIDIA's licences forbid modifying its proprietary libraries, and allow passing them on only unmodified";

// Where the output goes: for a file, `out` may be the folder to put it in. Throws InputError if the input is
// of no kind that can be pruned, or the output would touch it or replace a folder.
fs::path output_path(const fs::path& input, const fs::path& out);

// Writes `out` whole or not at all. With an empty `out` it only reports. The same input gives the same bytes.
// It unpacks only the wheels that `unpacked` lacks, and leaves the files of those as they are.
PruneReport prune(const fs::path& input, const fs::path& out, const Options& options,
                  const UnpackedWheels& unpacked = {});

}  // namespace matrix::prune
