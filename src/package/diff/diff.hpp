// What `matrix diff` tells. Field names are the JSON keys: add fields freely, but never rename or remove one.
#pragma once

#include <optional>

#include "check/code/kernel_losses.hpp"
#include "core/binary/packages/package.hpp"
#include "core/results/problem.hpp"
#include "package/limits/package_limits.hpp"
#include "package/loading/driver_needs.hpp"

namespace matrix::package {

struct ChangedKernel {
  // "sm_80", or "compute_80" for a kernel that is there only as PTX.
  std::string sm;
  // Demangled.
  std::string name;
  std::string symbol;
  std::string family;
  uint64_t bytes = 0;
  // Empty for a kernel that was gained.
  std::optional<check::Fallback> fallback;
  // The files that had it, or for one that was gained, that have it.
  std::vector<std::string> files;
};

// Distinct kernels. reference - lost - allowed + gained = candidate, unless GPUs narrow the comparison, a
// renamed kernel changes its form, or only one of several files lost a kernel.
struct SmChange {
  std::string sm;
  uint64_t reference = 0;
  uint64_t candidate = 0;
  uint64_t lost = 0;
  uint64_t allowed = 0;
  uint64_t gained = 0;
};

struct FamilyChange {
  std::string family;
  uint64_t lost = 0;
  uint64_t gained = 0;
  // The SMs that lost any.
  std::vector<std::string> lost_on;
  // One of the lost kernels, or else of the gained.
  std::string example;
};

struct SizeChange {
  std::string cause;
  uint64_t reference_bytes = 0;
  uint64_t candidate_bytes = 0;
  int64_t change = 0;
};

struct DiffSide {
  std::string name;
  // Unpacked.
  uint64_t bytes = 0;
  uint64_t undecoded = 0;
  // "cuDNN 7.6.5".
  std::vector<std::string> libraries;
  // As it lies on disk, which for a wheel is the upload.
  uint64_t stored_bytes = 0;
};

struct ChangedFile {
  std::string name;
  uint64_t bytes = 0;
  bool has_kernels = false;
};

struct DriverChange {
  DriverRow reference;
  DriverRow candidate;
};

struct Diff {
  int format = 1;
  DiffSide reference;
  DiffSide candidate;
  std::vector<std::string> gpus;
  // Distinct by SM and name, without those that the allow-list accepts.
  uint64_t lost = 0;
  std::map<std::string, uint64_t> lost_by_sm;
  std::map<std::string, uint64_t> lost_by_fallback;
  uint64_t allowed = 0;
  uint64_t gained = 0;
  std::map<std::string, uint64_t> gained_by_sm;
  std::vector<SmChange> by_sm;
  // Those that lost most come first.
  std::vector<FamilyChange> by_family;
  int64_t size_change = 0;
  // Sums to `size_change`, and to each side's bytes. GPUs do not narrow it.
  std::vector<SizeChange> size_by_cause;
  // The candidate's, and those of the comparison. Each is either new or inherited.
  std::vector<Problem> findings;
  // What limits the comparison.
  std::vector<std::string> notes;
  std::vector<ChangedKernel> lost_kernels;
  std::vector<ChangedKernel> allowed_kernels;
  std::vector<ChangedKernel> gained_kernels;
  // No kernel is lost, and no new finding is an error.
  bool passed = true;
  int64_t stored_change = 0;
  // Neither lost nor gained: they moved to another version namespace.
  uint64_t renamed = 0;
  // As `size_by_cause`.
  std::vector<SizeChange> size_by_library;
  // Binaries.
  std::vector<ChangedFile> removed_files;
  std::vector<ChangedFile> added_files;
  std::vector<DriverChange> drivers;
  std::vector<Problem> new_findings;
  // The reference has them too.
  std::vector<Problem> inherited_findings;
  std::vector<AcceptedFinding> accepted_findings;
  // The checks of the candidate that could not be made.
  std::vector<Problem> unchecked;
};

// A package with an unreadable binary is an InputError: the answer could be wrong either way.
Diff diff_packages(const binary::Package& reference, const binary::Package& candidate,
                   const check::Limits& limits);

}  // namespace matrix::package
