// Whether a package's linked files would load.
#pragma once

#include "core/results/problem.hpp"
#include "core/text/version.hpp"
#include "package/loading/loader.hpp"

namespace matrix::package {

struct LoadFindings {
  std::vector<Problem> found;
  // The checks that could not be made. Each one's remedy names the input that would allow it.
  std::vector<Problem> unchecked;
};

// Each is defined in the file of its name.
void check_missing_libraries(const Loader& loader, LoadFindings& findings);
void check_symbols(const Loader& loader, LoadFindings& findings);
void check_bundling(const Loader& loader, LoadFindings& findings);
void check_system(const Loader& loader, const std::vector<Arch>& gpus, LoadFindings& findings);
void check_compilers(const Loader& loader, const std::vector<Arch>& gpus,
                     const std::optional<Version>& driver, LoadFindings& findings);

using NameSet = std::set<std::string>;

inline std::vector<std::string> as_list(const NameSet& names) {
  return {names.begin(), names.end()};
}

// The file's name; on this machine, with its package before it.
inline std::string told(const Loader& loader, const Library& library) {
  return loader.machine() == nullptr || library.owner.empty()
             ? library.name
             : fs::path(library.name).filename().string() + " of " + library.owner;
}

}  // namespace matrix::package
