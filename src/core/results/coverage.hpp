#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace matrix::inline core {

// Kernels, distinct by SM and normalised name. The fields after `reference` sum to it.
struct KernelCounts {
  // In the vendor's shared libraries or archives.
  uint64_t reference = 0;
  uint64_t present = 0;
  // Dropped with an orphan: an archive member that no public function reaches.
  uint64_t lost = 0;
  // Dropped with functions that the payload never calls.
  uint64_t unused = 0;
  uint64_t never_in_archive = 0;
  // Left out on purpose, by `archs` or `drop`.
  uint64_t pruned = 0;
  // Present only as PTX, which the driver must compile first.
  uint64_t jit_only = 0;
};

// The lost kernels of one SM that one archive member holds.
struct LostKernels {
  std::string library;
  std::string archive;
  std::string member;
  uint64_t member_bytes = 0;
  std::string sm;
  // Readable family, such as "gemm fp16 tensor cores", to demangled kernel names.
  std::map<std::string, std::vector<std::string>> names_by_family;
  // Cubins of these same kernels that the build does have, and that some GPU loads in preference: "sm_86".
  std::optional<std::vector<std::string>> superseded_by;
};

struct LibraryCoverage {
  std::string library;
  std::string mode;
  std::map<std::string, KernelCounts> by_sm;
  // What limits these figures, if anything does.
  std::string note;
};

struct Coverage {
  uint64_t lost = 0;
  std::map<std::string, uint64_t> lost_by_sm;
  std::vector<LibraryCoverage> libraries;
  std::vector<LostKernels> lost_kernels;
};

}  // namespace matrix::inline core
