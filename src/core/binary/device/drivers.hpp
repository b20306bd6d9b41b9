// Which NVIDIA driver loads which GPU code (data/drivers.yaml). An empty version means that any does.
#pragma once

#include "core/binary/inventory.hpp"
#include "core/text/version.hpp"

namespace matrix::binary {

struct DriverNeed {
  Version driver;
  // "PTX ISA 8.7", "CUDA 13 cubins", "zstd compression" or "the GPU itself".
  std::string reason;

  void raise_to(const DriverNeed& other) {
    if (other.driver > driver) *this = other;
  }
};

Version least_driver(Compression compression);
DriverNeed least_driver(const CodeImage& image);
DriverNeed least_driver(Arch gpu);

// The oldest CUDA whose own driver is this one or newer.
Version cuda_of_driver(const Version& driver);

// "535", "R535" or "535.104.05".
Version parse_driver(const std::string& typed);
// A branch stands for its newest release, so 550 meets 550.54.14.
bool driver_meets(const Version& driver, const Version& least);

}  // namespace matrix::binary
