// Runs a user's program, unchanged, against what it ships and against a pruned copy.
#pragma once

#include "package/proof/proof.hpp"
#include "package/prune/options.hpp"

namespace matrix::package {

class ProgramTrial {
 public:
  // Runs the command once, to learn which of the input's files it loads, and from where: an installed wheel's
  // count, as does any other copy. Throws InputError if it fails, or loads none.
  ProgramTrial(const fs::path& input, const std::vector<std::string>& command);

  // What that run used. Throws if it could not be traced, or the GPU is none of the targets.
  prune::Workload workload(const std::vector<Arch>& targets) const;

  Proof prove(const fs::path& pruned, const workload::BenchOptions& options, double max_slowdown) const;

 private:
  void discover();

  TemporaryFolder work_;
  fs::path input_;
  Command command_;
  Gpu gpu_;
  // The input's linked files, by their names in it.
  std::map<std::string, fs::path> originals_;
  workload::ProgramRun first_;
  // Each file that the program loads, and the names that the input has for it.
  std::multimap<fs::path, std::string> loaded_;
};

}  // namespace matrix::package
