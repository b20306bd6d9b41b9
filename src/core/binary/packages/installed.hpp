// What pip, conda and dpkg record of the packages that they install.
#pragma once

#include <set>

#include "core/binary/packages/file_tree.hpp"

namespace matrix::binary {

struct InstalledPackages {
  // For each file's path: "torch 2.7.0".
  std::map<std::string, std::string> owners;
  // Python distributions go by their normalised names. Those that are there, to their names as owners.
  std::map<std::string, std::string> present;
  // For each owner.
  std::map<std::string, std::set<std::string>> required;
  std::map<std::string, std::string> licences;
  // The text of gpu_record_file, for each owner that has one.
  std::map<std::string, std::string> gpu_records;
};

// Where a pruned wheel says which GPUs it serves, in its .dist-info folder.
inline constexpr std::string_view gpu_record_file = "gpus.json";

// The values of a field of METADATA, each to the end of its line.
std::vector<std::string> metadata_field(std::string_view metadata, std::string_view name);
// Its short statements of its licence, joined.
std::string licence_in(std::string_view metadata);
// The name at the start of a requirement, as PEP 503 compares it.
std::string distribution_name(std::string_view text);

bool is_install_record(const std::string& path);

// `prefix` goes before each path.
void add_install_records(const FileTree& tree, const std::string& prefix, InstalledPackages& installed);

}  // namespace matrix::binary
