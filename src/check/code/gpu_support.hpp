// The one rule for whether a GPU is served: the own kernels of every file must run there. The kernels of
// another file, or of a library that is linked in, do not cover for them.
#pragma once

#include "check/subject.hpp"

namespace matrix::check {

// How one file, or one library that is linked in, runs on one GPU.
struct Support {
  std::string name;
  // Null for a library.
  const File* file = nullptr;
  Reach reach = Reach::none;
  // Of the file's own kernels that suit any GPU: how many run there, and how many there are. 0 if not
  // counted.
  uint64_t running = 0;
  uint64_t kernels = 0;
};

Support support_of(const File& file, Arch gpu);

// It points into the subject.
class GpuSupport {
 public:
  explicit GpuSupport(const Subject& subject);

  // For each file with kernels. Of the alternatives, only the best.
  std::vector<Support> files_on(Arch gpu) const;
  // What keeps the GPU from being served. PTX alone serves a GPU only once the subject has run on one.
  std::vector<Support> gaps_for(Arch gpu) const;
  bool has_kernels() const;
  bool serves(Arch gpu) const { return has_kernels() && gaps_for(gpu).empty(); }
  // Whether it serves the GPU, or is known to have PTX for all of its kernels there.
  bool covers(Arch gpu) const;
  // Whether every file has cubins or PTX for the GPU.
  bool may_run_on(Arch gpu) const;
  // The GPUs that its code was compiled for or that it ran on, oldest first; and those of them that it
  // serves.
  std::vector<Arch> compiled_for() const;
  std::vector<Arch> served() const;

 private:
  struct Library {
    std::string name;
    std::vector<CodeForm> forms;
    // A library may refuse a GPU that it still has code for.
    int oldest_sm = 0;
    bool has_code = true;
  };

  const Subject& subject_;
  std::vector<Library> libraries_;
  std::set<Arch> ran_on_;
};

}  // namespace matrix::check
