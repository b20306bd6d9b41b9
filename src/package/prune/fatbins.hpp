// Which entries of a fatbin the targets need, and the fatbin that holds just those.
#pragma once

#include <memory>

#include "core/binary/inventory.hpp"
#include "package/prune/options.hpp"

namespace matrix::prune {

using binary::Bytes;

// One whose every entry is understood.
struct Fatbin {
  uint64_t offset = 0;
  Bytes bytes;
  std::vector<binary::FatbinEntry> entries;
};

struct FoundFatbins {
  // In the file's order.
  std::vector<Fatbin> fatbins;
  // The rest of the file's GPU code.
  uint64_t unread_bytes = 0;
};

FoundFatbins find_fatbins(Bytes file);

struct SmallerFatbin {
  // Its header, and then each entry: one of the original's, or one that was packed anew.
  std::string header;
  std::vector<Bytes> entries;
  std::vector<std::unique_ptr<std::string>> repacked;
  uint64_t dropped_bytes = 0;
};

// One for each fatbin; empty where it stays as it is. Uses all cores.
std::vector<std::optional<SmallerFatbin>> shrink_fatbins(const std::vector<Fatbin>& fatbins,
                                                         const Options& options);

// Whether this GPU was traced, and the workload loaded none of the fatbin's cubins on it.
bool idle_in_workload(const Fatbin& fatbin, Arch gpu, const Options& options);

}  // namespace matrix::prune
