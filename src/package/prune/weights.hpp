// What a cut takes off a file's size in a wheel, found by deflating a sample of the file with and without it.
#pragma once

#include <mutex>

#include "package/prune/linked_file.hpp"

namespace matrix::prune {

class Scales {
 public:
  // `rough` takes a fixed share of the file as its sample, however its parts vary.
  explicit Scales(Bytes file, bool rough = false);

  // The deflated size of the file, and whether all of it was deflated to find that.
  std::pair<double, bool> whole();
  // The ranges are in the file's order, and apart from each other.
  double saved_without(const std::vector<Range>& ranges);
  // The bytes that zstd would take off these entries, as they are stored and once deflated.
  std::pair<double, double> saved_by_zstd(const std::vector<const binary::FatbinEntry*>& entries);

 private:
  double deflated_window(size_t index);

  Bytes file_;
  bool rough_;
  std::mutex mutex_;
  std::map<size_t, double> windows_;
};

}  // namespace matrix::prune
