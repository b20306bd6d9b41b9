// What a package could do without. Field names are JSON keys.
#pragma once

#include "core/binary/packages/package.hpp"

namespace matrix::package {

enum class Cut { architecture, ptx, lto, compression, debug, duplicate_files };
constexpr auto enum_names(Cut /*unused*/) {
  return std::array{"architecture", "ptx", "lto", "compression", "debug", "duplicate-files"};
}

// Each stands alone: two cuts may save some of the same bytes.
struct Saving {
  Cut cut = Cut::architecture;
  // The architecture, or the files.
  std::vector<std::string> of;
  // Unpacked, and of the wheel that holds or would hold the files.
  uint64_t bytes = 0;
  uint64_t upload_bytes = 0;
};

// All instances of one function template, over every architecture.
struct TemplateShare {
  std::string name;
  uint64_t instances = 0;
  uint64_t bytes = 0;
  // Of the instances that several source files of one binary each hold, all copies but one.
  uint64_t repeated_bytes = 0;
};

struct Savings {
  // The largest first.
  std::vector<Saving> cuts;
  std::vector<TemplateShare> by_template;
};

// The package was read with Weighing::on.
Savings find_savings(const binary::Package& package);

}  // namespace matrix::package
