// Whether an installation would run on this machine, and if not, which package is at fault.
#pragma once

#include "check/limits.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {

// The copy of one of NVIDIA's libraries that would be loaded. Field names are JSON keys.
struct LoadedLibrary {
  std::string name;
  // Empty where the file does not tell.
  std::string version;
  std::string path;
  // The packages that load it.
  std::vector<std::string> users;
};

std::vector<LoadedLibrary> loaded_libraries(const Loader& loader);

// What the loaded files lack for the machine's GPUs and driver, and copies and versions that do not go
// together.
void check_here(const Loader& loader, const check::Limits& limits, LoadFindings& findings);

}  // namespace matrix::package
