#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

// Sets of kernels, each stored once however many files hold it. A KernelGroup's key leads to mangled names,
// one a line, and an IndexedFile's to the hashes that check/timing/kernel_index.hpp describes.
using KernelLists = std::map<std::string, std::string>;

// The kernels of one file that it holds in the same forms.
struct KernelGroup {
  // "sm_80", "compute_90".
  std::vector<std::string> forms;
  uint64_t kernels = 0;
  // The NVIDIA library that they were linked in with. Absent for the file's own kernels.
  std::optional<std::string> library;
  // A key of `Results::kernel_lists`, for the file's own kernels.
  std::optional<std::string> names;
};

struct ShippedFile {
  std::string name;
  // "payload", "cudnn", "cublas" or "cuda".
  std::string library;
  uint64_t bytes = 0;
  uint64_t deflated_bytes = 0;
  // Each of these sums to `bytes`. What is not GPU code counts under the SM "host".
  std::map<std::string, uint64_t> bytes_by_section;
  std::map<std::string, uint64_t> bytes_by_sm;
  // The forms in which it holds kernels: "sm_80", "compute_90". Absent if that is not known.
  std::optional<std::vector<std::string>> code;
  // Absent from older results.
  std::optional<std::string> sha256;
  // Only a project's own files have these.
  std::optional<std::vector<KernelGroup>> kernel_groups;
};

struct Size {
  uint64_t shipped_bytes = 0;
  uint64_t deflated_bytes = 0;
  // Over the baseline cell, where that was built.
  std::optional<int64_t> increase_bytes;
  std::optional<int64_t> deflated_increase_bytes;
  // What the figures above count.
  std::vector<ShippedFile> files;
  // With `nvidia_libraries: external`, NVIDIA's libraries, which the figures above leave out.
  std::optional<uint64_t> dependency_bytes;
  // The artifacts unpacked, and NVIDIA's libraries. Absent where that is `shipped_bytes`.
  std::optional<uint64_t> installed_bytes;
  // The binaries within an artifact that is a package, and those dependencies.
  std::optional<std::vector<ShippedFile>> other_files;

  // All that may be loaded, counted or not.
  std::vector<ShippedFile> all_files() const {
    std::vector<ShippedFile> all = files;
    if (other_files) all.insert(all.end(), other_files->begin(), other_files->end());
    return all;
  }
};

}  // namespace matrix::inline core
