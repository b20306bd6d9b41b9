// Keeps what pip, conda and dpkg record of an environment true.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

namespace matrix::prune {

struct NewContent {
  // In hexadecimal.
  std::string sha256;
  uint64_t bytes = 0;
  // Computed on request, since dpkg owns few of the files.
  std::function<std::string()> md5;
};

// By name in the tree. A file that is gone has no content.
using RecordedChanges = std::map<std::string, std::optional<NewContent>>;

// These give nothing unless the file of that name is such a record, and lists a file that changed.
std::optional<std::string> updated_pip_record(const std::string& name, std::string_view text,
                                              const RecordedChanges& changes);
std::optional<std::string> updated_conda_record(const std::string& name, std::string_view text,
                                                const RecordedChanges& changes);
std::optional<std::string> updated_dpkg_record(const std::string& name, std::string_view text,
                                               const RecordedChanges& changes);

bool is_dpkg_record(const std::string& name);

}  // namespace matrix::prune
