// `cudnn=8.0.5` on a command line, in the place of a file.
#pragma once

#include <string>
#include <vector>

#include "core/system/store.hpp"

namespace matrix::provision {

// Whether the text has the form NAME=VERSION, with the name of a library that has a link mode.
bool is_package_spec(const std::string& text);

// The vendor's shared libraries, fetched into the store if need be. A second version after a comma picks the
// CUDA: `cudnn=8.9.7,cuda=11`. cuBLAS goes by its toolkit's version: `cublas=11.8`.
std::vector<fs::path> files_of_package_spec(Store& store, const std::string& spec);

}  // namespace matrix::provision
