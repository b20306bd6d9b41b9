// A kernel is a name and an SM, and it is lost when the reference has its cubin and the candidate has not.
// PTX is a kernel's fallback, and counts in its own right only where it is all that the reference has.
//
// With GPUs named, the question becomes what the driver would load there. Each side offers its best form of a
// kernel, and the kernel is lost when the candidate's is worse: an older cubin, PTX, or nothing. So an sm_80
// cubin matters to an sm_86 GPU exactly when there is no sm_86 cubin beside it.
//
// Kernels belong to a file. Another file's kernel of the same name stands in for one only if it moved there,
// or if the kernel's own file is gone.
#pragma once

#include "check/subject.hpp"

namespace matrix::check {

// What a GPU of a lost kernel's SM still finds in its place.
enum class Fallback { nothing, ptx, other_cubin };
constexpr auto enum_names(Fallback /*unused*/) {
  return std::array{"nothing", "ptx", "other-cubin"};
}

struct LostKernel {
  // Mangled and normalised.
  std::string symbol;
  binary::StoredForm form;
  Fallback fallback = Fallback::nothing;
  // The files that had it.
  std::vector<std::string> files;
};

struct KernelLosses {
  // Distinct by form and name, and sorted so.
  std::vector<LostKernel> kernels;
  // These are not lost: they moved to another version namespace.
  uint64_t renamed = 0;
};

// Of the files whose kernels are known by name.
KernelLosses kernels_lost(const Subject& before, const Subject& after, const std::vector<Arch>& gpus);

// Whether a comparison for those GPUs looks at this form of the kernel.
bool is_compared(const binary::KnownKernel& kernel, const binary::StoredForm& form,
                 const std::vector<Arch>& gpus);

std::vector<const Acceptance*> rules_that_accept(const LostKernel& kernel, std::span<const Acceptance> rules);

}  // namespace matrix::check
