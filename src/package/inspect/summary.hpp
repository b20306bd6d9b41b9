// What `matrix inspect` tells. Field names are the JSON keys: add fields freely, but never rename or remove
// one.
#pragma once

#include <optional>

#include "core/binary/kernel_table.hpp"
#include "core/binary/packages/package.hpp"
#include "core/results/problem.hpp"
#include "package/inspect/here.hpp"
#include "package/inspect/savings.hpp"
#include "package/inspect/served.hpp"
#include "package/limits/package_limits.hpp"
#include "package/loading/driver_needs.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/system.hpp"

namespace matrix::package {

// What lies outside the thing that a list is by goes under a name in brackets, such as "[host]".
struct Share {
  std::string name;
  uint64_t bytes = 0;
  uint64_t kernels = 0;
};

struct FileSummary {
  std::string name;
  binary::BinaryFormat format = binary::BinaryFormat::other;
  std::string machine;
  uint64_t bytes = 0;
  uint64_t gpu_bytes = 0;
  uint64_t kernels = 0;
  // The NVIDIA libraries that it is or holds, to their versions; empty where it does not tell.
  std::map<std::string, std::string> libraries;
  // Its GPU code, by form: "sm_80", "PTX", "LTO IR".
  std::map<std::string, uint64_t> bytes_by_code;
};

struct SmSummary {
  std::string name;
  uint64_t bytes = 0;
  uint64_t cubins = 0;
  uint64_t kernels = 0;
  uint64_t ptx_kernels = 0;
  uint64_t sass_bytes = 0;
  uint64_t ptx_bytes = 0;
  uint64_t lto_bytes = 0;
};

// Distinct kernel names, by how they would run on one GPU.
struct GpuSummary {
  std::string gpu;
  uint64_t native = 0;
  uint64_t jit = 0;
  uint64_t cannot_run = 0;
  // The cubins and PTX that the driver would choose: "sm_80", "compute_70".
  std::vector<std::string> uses;
};

struct UndecodedImage {
  std::string file;
  std::string member;
  std::string section;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string error;
};

struct ListedKernel {
  // Demangled.
  std::string name;
  std::string symbol;
  std::string family;
  uint64_t bytes = 0;
  // "sm_80", "compute_80".
  std::vector<std::string> forms;
  // For each GPU that was asked about.
  std::map<std::string, Reach> runs;
};

struct Summary {
  int format = 1;
  std::string name;
  // Unpacked. Each `by_` list sums to this.
  uint64_t bytes = 0;
  uint64_t stored_bytes = 0;
  // Kernel symbols over all cubins.
  uint64_t kernels = 0;
  std::map<std::string, uint64_t> kernels_by_sm;
  // Names, over cubins and PTX.
  uint64_t distinct_kernels = 0;
  // The binaries, largest first.
  std::vector<FileSummary> files;
  uint64_t other_files = 0;
  uint64_t other_bytes = 0;
  std::vector<SmSummary> by_sm;
  std::vector<Share> by_kind;
  std::vector<Share> by_section;
  std::vector<Share> by_family;
  // Empty if there is no archive.
  std::vector<Share> by_member;
  std::vector<GpuSummary> gpus;
  std::vector<UndecodedImage> undecoded;
  std::vector<Problem> findings;
  std::vector<std::string> notes;
  std::optional<std::vector<ListedKernel>> kernel_list;
  std::vector<DriverRow> drivers;
  std::vector<RunTimeKernels> run_time_kernels;
  // Empty unless several installed packages are there.
  std::vector<Share> by_package;
  // Of a container image.
  std::vector<binary::ImageLayer> layers;
  std::optional<Savings> savings;
  std::vector<AcceptedFinding> accepted_findings;
  // What each pruned wheel says of itself.
  std::map<std::string, GpuRecord> recorded_gpus;
  SystemNeeds system;
  // The checks that could not be made.
  std::vector<Problem> unchecked;
  // These two are set with --here.
  std::optional<Machine> machine;
  std::optional<std::vector<LoadedLibrary>> loaded;
};

struct SummaryOptions {
  check::Limits limits;
  bool list_kernels = false;
  // Narrows the list to kernels whose name, symbol or family matches any of these, in any letter case. A
  // pattern may match anywhere, and may hold `*` and `?`.
  std::vector<std::string> filters;
  Context context;
};

// "sm_80", "PTX" or "LTO IR".
std::string code_name(const binary::CodeImage& image);
FileSummary summarise_file(const binary::Inventory& binary);
Summary summarise(const binary::Package& package, const SummaryOptions& options);

}  // namespace matrix::package
