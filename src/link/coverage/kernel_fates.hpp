// What became of each of a library's kernels in one link.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "link/coverage/dispatch.hpp"

namespace matrix::link {

// As the fields of KernelCounts.
enum class Fate { present, lost, unused, never_in_archive, pruned, jit_only };
constexpr auto enum_names(Fate /*unused*/) {
  return std::array{"present", "lost", "unused", "never-in-archive", "pruned", "jit-only"};
}

// One of a library's kernels, for one SM. It points into the library and the references.
struct LibraryKernel {
  Arch arch;
  std::string_view name;
  // The library has no cubin of it for any SM, and `arch` is that of its PTX.
  bool ptx_only = false;
  // The members with its cubin or, failing those, its PTX; orphans first.
  std::vector<MemberId> holders;
  // Orphans that must all be linked too, or the kernel is never registered.
  std::vector<MemberId> registrars;

  // No GPUs stands for all.
  bool runs_on_any(const std::vector<Arch>& gpus) const;
  // Native only by the cubin for this very SM, since each SM's kernel is counted apart.
  Reach reach_in(const binary::KernelTable& table) const;
  // Whether the program kept code that could dispatch it.
  bool has_use(const Uses& uses) const;
};

// Of the archives and the references together, sorted by SM and name.
std::vector<LibraryKernel> list_kernels(const std::vector<binary::Inventory>& references,
                                        const StaticLibrary& library);

// Whether no ordinary link keeps the kernel usable: an orphan holds it or registers it.
bool depends_on_orphan(const LibraryKernel& kernel, const StaticLibrary& library);

// A binary that was linked with the library's archives.
struct LinkOutcome {
  binary::KernelTable kernels;
  // See StaticLibrary::members_in(), members_kept() and members_in_use().
  std::vector<std::optional<bool>> members;
  std::vector<bool> kept;
  Uses uses;

  bool stripped() const;
};

inline constexpr const char* stripped_note =
    "the binary's symbols do not show which functions it calls, so some lost kernels may be unused";

// `pruned` says that the archives lost architectures on their way into the binary.
LinkOutcome outcome_of(const StaticLibrary& library, const std::filesystem::path& file,
                       const binary::Inventory& inventory, bool pruned = false);

// The kernel's registrars that the binary lacks. Where its symbols cannot tell, an orphan's kernel is in the
// binary only because someone added the orphans, and any other came by a link that dropped them.
std::vector<MemberId> missing_registrars(const LibraryKernel& kernel, const StaticLibrary& library,
                                         const LinkOutcome& outcome);

// Never `pruned`: only the caller knows what was left out on purpose.
Fate fate_of(const LibraryKernel& kernel, const StaticLibrary& library, const LinkOutcome& outcome);

// The member to blame for a lost kernel: its holder if that is an orphan, else its registrar.
MemberId culprit_of(const LibraryKernel& kernel, const StaticLibrary& library);

// Says how many cubins and PTX texts could not be decoded; empty if all could.
std::string undecoded_note(const std::vector<const binary::Inventory*>& binaries,
                           const StaticLibrary& library);

}  // namespace matrix::link
