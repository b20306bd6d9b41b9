// Which orphans to name on the link line so that no kernel is lost.
//
// Each kernel to restore needs one of its holders and all of its registrars. Taking every such orphan is
// enough, but some may be spare: another chosen member pulls them in, or holds the same kernels. So each is
// tried for removal, largest first. The answer is minimal in that no member can go; finding the very smallest
// is set cover, and differs only where orphans duplicate each other's kernels.
//
// Orphans may have no global symbol for `-u` to ask for, so they are extracted and named as object files.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results/built_cell.hpp"
#include "link/coverage/kernel_fates.hpp"

namespace matrix::link {

struct ChosenMember {
  std::filesystem::path archive;
  std::string name;
  // Which member of this name it is, from 1.
  unsigned occurrence = 1;
  uint64_t bytes = 0;
};

// For link mode `minimal`. No GPUs stands for all. With `archs`, give it the archives that will be linked, so
// that the members are the pruned ones. `plain_links` are the program's files as a plain static link makes
// them: only orphans that they have a use for are chosen. With none, the choice serves any program.
std::vector<ChosenMember> minimal_members(const LinkedLibrary& library, const std::vector<Arch>& gpus,
                                          const std::vector<std::filesystem::path>& plain_links = {});

// Writes the members into the folder, and returns the object files. They go before the archives on the link
// line. Each call needs a folder of its own.
std::vector<std::filesystem::path> extract_members(const std::vector<ChosenMember>& members,
                                                   const std::filesystem::path& folder);
// The name that extract_members() gives the member at this place in its list.
std::string object_name(size_t place, const ChosenMember& member);

// For whatever the program calls; or, given an outcome, for just what that link lost.
std::vector<MemberId> choose_orphans(const StaticLibrary& library, const std::vector<LibraryKernel>& kernels,
                                     const std::vector<Arch>& gpus, const LinkOutcome* outcome = nullptr);
ChosenMember describe_member(const Member& member);

// What a linker takes when these members are named.
Pulls link_members(const StaticLibrary& library, const std::vector<MemberId>& named);

}  // namespace matrix::link
