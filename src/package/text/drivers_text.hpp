#pragma once

#include "package/loading/driver_needs.hpp"

namespace matrix::package {

// Answers "does it run on this GPU?": "yes", or "no: 2 files have no code for it".
std::string runs_text(const DriverRow& row);
// "525 or later", "525 to 580". Empty where no file has code for the GPU.
std::string drivers_text(const DriverRow& row);

}  // namespace matrix::package
