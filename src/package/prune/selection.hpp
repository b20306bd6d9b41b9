// Which entries of a file's fatbins stay.
#pragma once

#include "core/binary/device/unpacker.hpp"
#include "package/prune/fatbins.hpp"
#include "package/prune/options.hpp"

namespace matrix::prune {

// Whether a form has every kernel of a PTX entry, by that entry's index. Finding out unpacks both.
using KnownShadows = std::map<std::pair<size_t, CodeForm>, bool>;

class Selection {
 public:
  // `every_gpu` stands in where the options name none.
  Selection(Options options, const std::vector<Fatbin>& fatbins, std::vector<Arch> every_gpu);

  // The targets that may load something from this fatbin.
  std::vector<Arch> users_of(const Fatbin& fatbin) const;
  // Its entries, but for those that the options drop by name.
  std::vector<binary::FatbinEntry> offered_by(const Fatbin& fatbin) const;
  // One answer for each of the fatbin's entries.
  std::vector<bool> kept_of(const Fatbin& fatbin, KnownShadows& known) const;

 private:
  bool is_dropped(const binary::FatbinEntry& entry) const;
  bool is_linked_for(const Fatbin& relocatable, Arch gpu) const;
  bool is_idle(const Fatbin& fatbin, Arch gpu) const;

  Options options_;
  std::vector<Arch> targets_;
  // By the GPU that a workload ran on, if only those cubins stay.
  std::map<Arch, std::set<uint64_t>> loaded_;
  // What each fatbin of a device link offers.
  std::vector<std::vector<binary::FatbinEntry>> links_;
};

}  // namespace matrix::prune
