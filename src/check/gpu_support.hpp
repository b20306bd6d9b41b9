#pragma once

#include "core/gpu/gpu_code.hpp"
#include "core/results/results.hpp"

namespace matrix::check {

// A build serves a GPU when every shipped library with kernels does. PTX alone serves a GPU only once the
// build has run on one, since a library may have it for just a few of its kernels.
class GpuSupport {
 public:
  explicit GpuSupport(const CellResult& cell);

  struct Gap {
    // A shipped file, or an NVIDIA library that is linked in.
    std::string library;
    Reach reach = Reach::none;
  };

  // What keeps the build from serving that GPU, the team's own files first.
  std::optional<Gap> gap_for(Arch gpu) const;
  bool serves(Arch gpu) const { return has_kernels() && !gap_for(gpu); }
  bool has_kernels() const { return !libraries_.empty(); }
  // Of the GPUs that its code was compiled for or that it ran on, those that it serves; oldest first.
  std::vector<Arch> served() const;
  // The files whose GPU code could not be read.
  const std::vector<std::string>& unread() const { return unread_; }

 private:
  std::vector<std::pair<std::string, std::vector<CodeForm>>> libraries_;
  // A library may refuse a GPU that it still has code for.
  std::map<std::string, int> oldest_sms_;
  std::set<Arch> ran_on_;
  std::vector<std::string> unread_;
};

// Lost kernels of one SM, and the GPUs that would have loaded them.
struct Loss {
  std::string sm;
  uint64_t kernels = 0;
  std::vector<std::string> gpus;
};

std::vector<Loss> losses_of(const Coverage& coverage, const std::vector<Arch>& gpus);

// Whether one of those GPUs would load these kernels. No GPUs stands for all.
bool would_load(const LostKernels& lost, const std::vector<Arch>& gpus);

// The counts of those that one of the GPUs would load. No GPUs stands for all.
Coverage losses_for(const Coverage& coverage, const std::vector<Arch>& gpus);

}  // namespace matrix::check
