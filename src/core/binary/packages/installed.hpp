// What pip, conda and dpkg record of the packages that they install.
#pragma once

#include <set>

#include "core/binary/packages/file_tree.hpp"
#include "core/binary/packages/requirement.hpp"

namespace matrix::binary {

// One package's claim to a path, with the hash and size that its RECORD gives.
struct Claim {
  std::string owner;
  std::string content;
};

// An owner is a package's name and version: "torch 2.7.0".
struct InstalledPackages {
  // By each file's name in the input.
  std::map<std::string, std::string> owners;
  // By the path that pip would give the file, so that those of wheels which ship together meet.
  std::map<std::string, std::vector<Claim>> claims;
  // Maps a Python package's normalised name to its name as an owner.
  std::map<std::string, std::string> present;
  // These three are by owner.
  std::map<std::string, std::vector<Requirement>> required;
  std::map<std::string, std::string> licences;
  // The text of gpu_record_file.
  std::map<std::string, std::string> gpu_records;
};

// Where a pruned wheel says which GPUs it serves, in its .dist-info folder.
inline constexpr std::string_view gpu_record_file = "gpus.json";

// The values of a field of METADATA, each to the end of its line.
std::vector<std::string> metadata_field(std::string_view metadata, std::string_view name);
// Its short statements of its licence, joined.
std::string licence_in(std::string_view metadata);
bool is_install_record(const std::string& path);
// Of a line of a RECORD.
std::string recorded_path(const std::string& line);

// `prefix` goes before each file's name, and `place` before the path that it is installed at.
void add_install_records(const FileTree& tree, const std::string& prefix, const std::string& place,
                         InstalledPackages& installed);

}  // namespace matrix::binary
