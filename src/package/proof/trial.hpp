// Runs a user's program, unchanged, against what it ships and against a pruned copy.
#pragma once

#include <deque>

#include "core/system/mapped_file.hpp"
#include "package/proof/proof.hpp"
#include "package/prune/work_folder.hpp"
#include "package/stubs/recording.hpp"

namespace matrix::package {

// Throws EnvironmentError if the run's GPU or its cubins are not known.
stubs::TracedCommand traced_command(const std::vector<std::string>& command, const Gpu& gpu,
                                    const workload::Trace& trace);

class Trial {
 public:
  virtual ~Trial() = default;

  // What the first run used, if the trial was made to record that. Throws EnvironmentError if it was not
  // traced.
  virtual stubs::Workload workload() const = 0;
  virtual Proof prove(const fs::path& pruned, const workload::BenchOptions& options,
                      double max_slowdown) const = 0;
};

class ProgramTrial final : public Trial {
 public:
  // Runs the command once, to learn which of the input's files it loads, and from where: an installed wheel's
  // count, as does any other copy. Throws InputError if it fails, or loads none.
  // With `records`, that run also tells which libraries it calls.
  ProgramTrial(const fs::path& input, const std::vector<std::string>& command, bool records = false);

  stubs::Workload workload() const override;
  Proof prove(const fs::path& pruned, const workload::BenchOptions& options,
              double max_slowdown) const override;

 private:
  void discover();
  void read_libraries();

  prune::WorkFolder work_{fs::temp_directory_path()};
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
