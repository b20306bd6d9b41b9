// What pruning did to each file, and what that means for each GPU.
#pragma once

#include "package/prune/linked_file.hpp"

namespace matrix::prune {

class Tally {
 public:
  void add(const LinkedFile& file, const LinkedFilePlan& plan);
  void add(PrunedFile file) { files_.push_back(std::move(file)); }
  void add(const Tally& other);
  void add(const stubs::Verdicts& verdicts);

  // The files with kernels, in the same order in both.
  const binary::Package& before() const { return before_; }
  const binary::Package& after() const { return after_; }
  bool changes_anything() const;

  // Throws InputError if the workload was recorded on other files, or --keep fits nothing.
  void require_fit(const Options& options) const;
  // All but the names and sizes of the whole. Also throws InputError if a file would be left with no code for
  // a GPU that the options name.
  PruneReport report(const Options& options) const;

 private:
  std::vector<PrunedFile> files_;
  binary::Package before_;
  binary::Package after_;
  stubs::Verdicts verdicts_;
};

struct Stub {
  PrunedFile report;
  std::string bytes;
};

// Nothing if the library stays, is left out, or is no larger than its stub.
std::optional<Stub> stub_for(const stubs::Library& library, const stubs::Verdict& verdict,
                             const Options& options);

// For a file of a folder or a wheel that is not pruned itself: its entry, if it is left out or may hold GPU
// code.
std::optional<PrunedFile> unlinked_member(const std::string& name, uint64_t bytes, bool is_binary,
                                          const Options& options);

}  // namespace matrix::prune
