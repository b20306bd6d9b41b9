// Which libraries a package's declared dependencies bring, as far as their names tell.
#pragma once

#include "core/binary/packages/installed.hpp"

namespace matrix::package {

struct Dependencies {
  // The owners of the package and of all that it depends on, as far as those are in the input.
  std::set<std::string> present;
  // The others that pip would install.
  std::vector<binary::Requirement> absent;
  // Those that only an extra of the package asks for, with that extra.
  std::vector<std::pair<binary::Requirement, std::string>> optional;
};

// With no owner, those of every package. `machine` is the processor.
Dependencies dependencies_of(const binary::InstalledPackages& installed, const std::string& owner,
                             bool windows, const std::string& machine);

// Whether installing this may give the library, under that very name.
bool may_bring(const binary::Requirement& requirement, const std::string& library);

// What to install for one of NVIDIA's libraries, or empty. `cuda` is the major version to take where the name
// does not tell; 0 if that is not known.
std::string wheel_for(const std::string& library, int cuda);
// The major version of CUDA that the library's name stands for, or 0.
int cuda_of_library(const std::string& library);
// Whether the file is named after this library, and the library is one that packages can do without.
bool is_optional_binding(const std::string& file, const std::string& library);

}  // namespace matrix::package
