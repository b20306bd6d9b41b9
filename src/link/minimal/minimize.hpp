// `matrix minimize`: what one binary lost, the members that restore it, and the proof. The fields of
// MinimalLink, and of what it holds, are the keys of the command's JSON.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "link/minimal/kernel_explanation.hpp"

namespace matrix::link {

struct MinimizeRequest {
  std::vector<std::filesystem::path> archives;
  // If empty, they are looked for beside the archives.
  std::vector<std::filesystem::path> references;
  std::filesystem::path binary;
  // Empty stands for all.
  std::vector<Arch> gpus;
  // Parts of the names of the kernels to explain, or wildcard patterns.
  std::vector<std::string> explain;
  // Gets the object files, the response file and the CMake file.
  std::optional<std::filesystem::path> out;
  // The command that linked the binary. With none, the proof links only the members.
  std::vector<std::string> link_command;
};

struct AddedMember {
  std::string archive;
  std::string name;
  uint64_t bytes = 0;
  // How many of the lost kernels it holds, and how many it registers.
  uint64_t holds = 0;
  uint64_t registers = 0;
  // The member that needs it. Absent for those that the link line names.
  std::optional<std::string> pulled_in_by;
};

struct Proof {
  // "relink" (by the user's command), "partial-link" (of the members alone) or "none".
  std::string method = "none";
  // Kernels still lost afterwards.
  std::optional<uint64_t> lost;
  // Of the relinked binary.
  std::optional<uint64_t> bytes;
};

struct MinimalLink {
  int format = 1;
  // The names in `added`, and the sum of their bytes.
  std::vector<std::string> members;
  uint64_t bytes = 0;
  std::vector<AddedMember> added;
  uint64_t binary_bytes = 0;
  // From the binary, for the target GPUs.
  uint64_t lost = 0;
  std::map<std::string, uint64_t> lost_by_sm;
  uint64_t unused = 0;
  std::vector<std::string> references;
  Proof proof;
  std::vector<KernelExplanation> explanations;
  std::optional<std::string> response_file;
  std::optional<std::string> cmake_file;
  std::vector<std::string> notes;
};

MinimalLink minimize(const MinimizeRequest& request);

}  // namespace matrix::link
