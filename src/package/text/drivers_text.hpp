#pragma once

#include "package/loading/driver_needs.hpp"

namespace matrix::package {

// What the package has for the GPU: "cubins, ready to run", or "no code in 2 files".
std::string runs_text(const DriverRow& row);
// "525 or later", "525 to 580". Empty where no file has code for the GPU.
std::string drivers_text(const DriverRow& row);

}  // namespace matrix::package
