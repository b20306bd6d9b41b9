// What a source can supply. These structs are the lock file's format: add fields, but rename none.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/gpu/nvidia_libraries.hpp"
#include "matrix/plan/source_spec.hpp"

namespace matrix::provision {

struct OfferedFile {
  std::string name;
  std::string version;
  // Within the registry, so that it names no host. For the user's own sources, as the user gave it.
  std::string location;
  // Empty only for a source of the user's that was given none.
  std::string sha256;
  uint64_t bytes = 0;
  std::string licence;
  PackageRole role = PackageRole::base;
  // Set if it is fetched only for a cell that has this library. A package of the whole toolkit
  // is unpacked for several, joined by "+".
  std::optional<std::string> library;
};

struct Offer {
  plan::Component component = plan::Component::cuda;
  plan::SourceKind source = plan::SourceKind::automatic;
  std::string version;
  // The CUDA that it was built for; 0 if not known.
  int cuda_major = 0;
  // False if it certainly has no static libraries.
  bool may_have_archives = false;
  std::vector<OfferedFile> packages;
};

// NVIDIA's terms for a component, by name.
inline std::string licence_of(plan::Component component) {
  return library_named(name_of(component)).licence;
}

}  // namespace matrix::provision
