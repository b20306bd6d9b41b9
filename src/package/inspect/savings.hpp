// What a package could do without. Field names are JSON keys.
#pragma once

#include "core/binary/packages/package.hpp"

namespace matrix::package {

enum class Cut { architecture, ptx, lto, compression, debug, duplicate_files, unused, symbols, gpus };
constexpr auto enum_names(Cut /*unused*/) {
  return std::array{"architecture",    "ptx",    "lto",     "compression", "debug",
                    "duplicate-files", "unused", "symbols", "gpus"};
}

// What `matrix prune` saves with these flags. That includes the cut `unused`, which needs none.
struct Saving {
  Cut cut = Cut::architecture;
  // The architectures, or the files.
  std::vector<std::string> of;
  // Unpacked, and of the wheel that holds or would hold the files.
  uint64_t bytes = 0;
  uint64_t upload_bytes = 0;
  std::vector<std::string> flags;
};

// All instances of one function template, over every architecture.
struct TemplateShare {
  std::string name;
  uint64_t instances = 0;
  uint64_t bytes = 0;
  // Of the instances that several source files of one binary each hold, all copies but one.
  uint64_t repeated_bytes = 0;
};

// What could go of one installed package. Each is an estimate of the download.
struct PackageSaving {
  std::string package;
  // Of its libraries, programs and other binaries.
  uint64_t binary_bytes = 0;
  // By `matrix prune` with the GPUs that were named, or with no flag.
  uint64_t cut_bytes = 0;
  // What is then left of its libraries for GPUs, which a workload may never call.
  uint64_t library_bytes = 0;
  // Its static libraries, which only a build needs.
  uint64_t archive_bytes = 0;
};

struct Savings {
  // The largest first.
  std::vector<Saving> cuts;
  // Of an environment or an image, by what could go in all.
  std::optional<std::vector<PackageSaving>> by_package;
  std::vector<TemplateShare> by_template;
  // The GPU code that no cut takes: NVIDIA's own, and what lies outside the fatbins of linked files.
  uint64_t uncut_code_bytes = 0;
};

// The largest first.
std::vector<TemplateShare> shares_by_template(const binary::Package& package);

}  // namespace matrix::package
