// A bundle's bundle.json. Field names are the JSON keys: add fields freely, but never rename or remove one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/results/built_cell.hpp"

namespace matrix::ci {

// Format 1 has no `dropped` and no `benchmark`, and format 2 no `program` and no `python`. A reader that
// ignored them would time something else.
inline constexpr int bundle_format = 3;
inline constexpr const char* manifest_name = "bundle.json";
inline constexpr const char* bundled_suite_name = "suite.yaml";

// Content that is stored once, however many cells hold it.
struct StoredFile {
  // From the top of the bundle.
  std::string path;
  uint64_t bytes = 0;
  std::string sha256;
};

// One name in a cell's folder.
struct BundleEntry {
  std::string name;
  // The place in `files`.
  size_t file = 0;
  // Archives and CI systems lose links and permissions, so the manifest keeps them.
  bool link = false;
  bool program = false;
};

struct BundledCell {
  std::string id;
  std::string cuda_version;
  std::string cudnn_version;
  LinkProfile link;
  // Names in `libraries`, the payload first.
  std::vector<std::string> shipped;
  std::vector<BundleEntry> libraries;
  std::vector<BundleEntry> tools;
  std::vector<std::string> dropped;
  std::optional<ProjectBenchmark> benchmark;
  std::optional<Program> program;
  // The packages of `requirements`.
  std::vector<BundleEntry> python;
};

struct BundleManifest {
  int format = bundle_format;
  std::vector<StoredFile> files;
  std::vector<BundledCell> cells;
};

}  // namespace matrix::ci
