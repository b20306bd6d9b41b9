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
};

bool is_install_record(const std::string& path);

// `prefix` goes before each path.
void add_install_records(const FileTree& tree, const std::string& prefix, InstalledPackages& installed);

}  // namespace matrix::binary
