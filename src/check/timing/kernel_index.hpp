// Which kernels a timed build holds for its GPU, and in which file. A run cannot know which kernels another
// run will ask about, so its results keep them all.
//
// A list is the first 8 hexadecimal digits of the SHA-256 of each normalised name, sorted and run together.
// So a kernel that is absent passes for present about once in 100,000 look-ups, and a present one is never
// missed.
#pragma once

#include "check/subject.hpp"
#include "core/binary/kernel_table.hpp"
#include "core/results/built_cell.hpp"

namespace matrix::check {

// Reads each file once, however many cells ship it.
class KernelIndexer {
 public:
  explicit KernelIndexer(KernelLists& lists) : lists_(lists) {}

  // Indexes the runs whose cases name their kernels.
  void add(std::span<GpuRun> runs, const std::vector<ShippedPath>& shipped);

 private:
  IndexedFile index_of(const ShippedPath& shipped, Arch gpu);

  KernelLists& lists_;
  std::map<std::pair<std::filesystem::path, Arch>, IndexedFile> known_;
};

// Returns its key in `lists`. The symbols are mangled.
std::string add_kernel_list(KernelLists& lists, const std::vector<std::string>& symbols);

struct KernelPlace {
  // Empty if the results cannot tell.
  std::optional<Reach> reach;
  std::string file;
};

KernelPlace find_kernel(const Timed& timed, const std::string& symbol);

}  // namespace matrix::check
