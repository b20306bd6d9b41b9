// Runs a user's program, unchanged, against what it ships and against a pruned copy.
#pragma once

#include <deque>

#include "core/system/mapped_file.hpp"
#include "package/proof/proof.hpp"
#include "package/stubs/recording.hpp"

namespace matrix::package {

// Throws EnvironmentError if the run's GPU or its cubins are not known.
stubs::TracedCommand traced_command(const std::vector<std::string>& command, const Gpu& gpu,
                                    const workload::Trace& trace);

class ProgramTrial {
 public:
  // Runs the command once, to learn which of the input's files it loads, and from where: an installed wheel's
  // count, as does any other copy. Throws InputError if it fails, or loads none.
  // With `records`, that run also tells which libraries it calls.
  ProgramTrial(const fs::path& input, const std::vector<std::string>& command, bool records = false);

  // What that run used. Throws EnvironmentError if it could not be traced.
  stubs::Workload workload() const;

  Proof prove(const fs::path& pruned, const workload::BenchOptions& options, double max_slowdown) const;

 private:
  void discover();
  void read_libraries();

  TemporaryFolder work_;
  fs::path input_;
  Command command_;
  Gpu gpu_;
  // The input's linked files, by their names in it.
  std::map<std::string, fs::path> originals_;
  // These three are for a workload.
  std::deque<MappedFile> mapped_;
  std::vector<stubs::Library> libraries_;
  std::optional<stubs::Recording> recording_;
  workload::ProgramRun first_;
  std::set<fs::path> never_called_;
  // Each file that the program loads, and the names that the input has for it.
  std::multimap<fs::path, std::string> loaded_;
};

}  // namespace matrix::package
