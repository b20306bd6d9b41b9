// Unpacks a wheel's binaries once, and then makes any number of smaller wheels of it.
#pragma once

#include "package/prune/tally.hpp"
#include "package/wheel/wheel_writer.hpp"

namespace matrix::prune {

struct PrunedWheel {
  Tally tally;
  PruneReport report;
  // With the record of its GPUs. It points into the pruner.
  wheel::Draft draft;
};

class WheelPruner {
 public:
  // Reports put `prefix` before each member's name. Unpacked files take room in `scratch`.
  WheelPruner(const fs::path& file, std::string prefix, fs::path scratch);

  const wheel::Wheel& wheel() const { return wheel_; }
  // The linked files with kernels that are not NVIDIA's, or else those that are.
  binary::Package own_code() const;
  // Whether the options fit the input is for the caller to ask of the tally, since a folder may hold more.
  PrunedWheel prune(const Options& options);

 private:
  struct Source {
    wheel::Member member;
    bool is_binary = false;
    std::unique_ptr<MappedFile> unpacked;
    std::unique_ptr<LinkedFile> linked;
    std::string damage;
    // Its place in libraries_.
    std::optional<size_t> library;
    // What it last became, which another set of options often gives again.
    std::optional<wheel::Member> pruned;
  };

  void read(const wheel::ZipMember& member, Source& source) const;
  const wheel::Member& pack(Source& source, const LinkedFilePlan& plan) const;

  wheel::Wheel wheel_;
  std::string prefix_;
  fs::path scratch_;
  std::vector<Source> sources_;
  std::vector<stubs::Library> libraries_;
};

}  // namespace matrix::prune
