// What nvprune has to keep of an archive for some GPUs. Keeping a GPU's own architecture is not enough: most
// of what an sm_86 GPU runs was compiled for sm_80.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/gpu/arch.hpp"

namespace matrix::link {

struct KeptArchitectures {
  // Every cubin architecture in the archive that one of the GPUs runs.
  std::vector<Arch> cubins;
  // The PTX that a GPU would compile, for the members that have no cubin for it.
  std::vector<Arch> ptx;
};

// Reads only the fatbins' headers. It names only what the archive has, so its toolkit's nvprune knows them.
KeptArchitectures architectures_to_keep(const std::filesystem::path& archive, const std::vector<Arch>& gpus);

// The options for `nvprune OPTIONS ARCHIVE -o PRUNED`. Empty when the archive has no code for the GPUs;
// nvprune refuses to run then.
std::vector<std::string> nvprune_options(const KeptArchitectures& kept);

}  // namespace matrix::link
