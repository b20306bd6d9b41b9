// Whether a file is or holds NVIDIA's proprietary code, which may not be modified.
#pragma once

#include "core/binary/inventory.hpp"
#include "core/binary/packages/installed.hpp"
#include "core/system/files.hpp"

namespace matrix::prune {

inline constexpr const char* licence_restriction =
    "NVIDIA's licences forbid modifying its proprietary libraries, and allow passing them on only unmodified";

bool is_nvidias_licence(const std::string& licence);

// These say whose code it is, as words that follow "NVIDIA's", and are empty if it is not NVIDIA's.
// By its name, and by the licence of the package that installed it:
std::string proprietary_file(const std::string& name, const binary::HostCode& host,
                             const std::string& licence);
// By its functions and kernels. A static link mixes NVIDIA's fatbins with the team's own.
std::string proprietary_code_within(const binary::Inventory& file);

// Finds the licence of an installed file in the records of pip and conda, or in a CUDA toolkit. Those may lie
// above the folder that is being pruned.
class LicenceFinder {
 public:
  // Empty if it is not NVIDIA's.
  std::string nvidias_licence_of(const fs::path& file);

 private:
  // By folder: the files that NVIDIA's packages installed there, each with its licence.
  std::map<fs::path, std::map<std::string, std::string>> folders_;
};

}  // namespace matrix::prune
