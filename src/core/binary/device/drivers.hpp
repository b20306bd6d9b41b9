// Which NVIDIA driver loads which GPU code (data/drivers.yaml). An empty version means that any does.
#pragma once

#include "core/binary/inventory.hpp"
#include "core/text/version.hpp"

namespace matrix::binary {

struct DriverNeed {
  Version driver;
  // "PTX ISA 8.7", "CUDA 13 cubins", "zstd compression" or "the GPU itself".
  std::string reason;

  // False for what is newer than the tables. `driver` is then only a lower bound.
  bool known = true;

  void raise_to(const DriverNeed& other) {
    if (std::pair(!other.known, other.driver) > std::pair(!known, driver)) *this = other;
  }
};

Version least_driver(Compression compression);
DriverNeed least_driver(const CodeImage& image, Arch gpu);
DriverNeed least_driver(Arch gpu);
// For the runtime or the cubins of this CUDA, and for the PTX that its compilers write.
DriverNeed least_driver_for_cuda(const Version& cuda);
DriverNeed least_driver_for_ptx_of(const Version& cuda);
// The last branch that supports the GPU. Empty if new ones still do.
Version last_driver(Arch gpu);
// Whether that CUDA's compilers have this GPU as a target. Empty if the tables cannot tell.
std::optional<bool> cuda_compiles_for(const Version& cuda, Arch gpu);

// The oldest CUDA whose own driver is this one or newer.
Version cuda_of_driver(const Version& driver);

// "535", "R535" or "535.104.05".
Version parse_driver(const std::string& typed);
// A branch stands for its newest release, so 550 meets 550.54.14.
bool driver_meets(const Version& driver, const Version& least);

}  // namespace matrix::binary
