// Makes a user's own program or benchmark load the cell's NVIDIA libraries, and checks that it did.
#pragma once

#include "workload/program/trace.hpp"
#include "workload/program/turns.hpp"

namespace matrix::bench {

class CellSwap {
 public:
  // A swapped library finds its neighbours among `own_folders`, as the copy that it replaces would have.
  explicit CellSwap(const BuiltCell& cell, const std::vector<fs::path>& own_folders = {});

  const std::vector<workload::Swap>& swaps() const { return swaps_; }
  // What a container must be able to read for those.
  std::vector<fs::path> readable() const;
  // The variables that keep frameworks from refusing the cell's versions.
  std::map<std::string, std::string> variables() const;

  // Notes what a run loaded. Returns why that was not the cell's; empty if it was.
  std::string check(const workload::Trace& trace, bool succeeded);
  // The real files of NVIDIA's libraries that any run loaded, by stem.
  const std::map<std::string, fs::path>& loaded() const { return loaded_; }
  // Adds what was loaded, and what the reader should know of the swap.
  void describe(workload::CellBench& bench) const;

 private:
  void add(const fs::path& file);
  std::string why_unused(const std::string& axis, const workload::Trace& trace) const;

  const BuiltCell& cell_;
  TemporaryFolder folder_;
  std::vector<workload::Swap> swaps_;
  // The real files, by stem.
  std::map<std::string, fs::path> own_;
  std::map<std::string, fs::path> loaded_;
  std::set<fs::path> opened_;
  std::set<std::string> hidden_;
  std::string broken_;
};

}  // namespace matrix::bench
