#pragma once

#include <string>
#include <vector>

#include "link/coverage/kernel_fates.hpp"

namespace matrix::link {

struct KernelExplanation {
  // Demangled.
  std::string kernel;
  std::string sm;
  Fate fate = Fate::present;
  // As a linker's map writes it: "libcudnn_static.a(fprop.cu.o)". Empty if no archive has the kernel.
  std::string member;
  std::string reason;
};

// Why the link kept or dropped each kernel for these GPUs whose name, mangled or not, contains a pattern.
std::vector<KernelExplanation> explain_kernels(const std::vector<std::string>& patterns,
                                               const std::vector<LibraryKernel>& kernels,
                                               const StaticLibrary& library, const LinkOutcome& outcome);

}  // namespace matrix::link
