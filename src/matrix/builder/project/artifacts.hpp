// What is kept of a project's build: its artifacts, with the packages among them unpacked too.
#pragma once

#include "core/results/built_cell.hpp"
#include "core/system/files.hpp"

namespace matrix::builder {

// By names within the build's entry.
struct Kept {
  // In artifacts/, in the order of the patterns.
  std::vector<std::string> artifacts;
  // Other names of the artifacts: libapp.so for libapp.so.1.
  std::map<std::string, std::string> aliases;
  // The binaries in unpacked/, the largest first.
  std::vector<std::string> packaged;
  // The artifacts that came with the source, and that the build left as they were.
  std::vector<std::string> prebuilt;
};

// Whatever in `work` is older than `started` came with the source.
Kept keep_artifacts(const fs::path& work, const std::vector<std::string>& patterns,
                    fs::file_time_type started, const fs::path& entry);

// A package's binaries stand before it.
std::vector<ShippedPath> own_files(const Kept& kept, const fs::path& entry);

}  // namespace matrix::builder
