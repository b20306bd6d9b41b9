// From one traced run to a workload.
#pragma once

#include "package/stubs/library.hpp"
#include "package/stubs/workload.hpp"

namespace matrix::stubs {

class Recording {
 public:
  // In an environment or an image only the libraries for GPUs may give way to stubs, since the rest are the
  // system's and Python's ordinary files. It points into the libraries.
  Recording(const std::vector<Library>& libraries, bool only_for_gpus);

  // For workload::CallWatch.
  std::set<uint64_t> watched_sizes() const;
  // `seen` has the libraries that the run opened, by name. `others` are the files outside the input that it
  // opened. Throws EnvironmentError if it called none of the libraries.
  Workload workload(TracedCommand command, const std::map<std::string, Use>& seen,
                    const std::vector<Library>& others) const;

 private:
  bool is_candidate(const Library& library) const;

  const std::vector<Library>& libraries_;
  bool only_for_gpus_;
};

}  // namespace matrix::stubs
