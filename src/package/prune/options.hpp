// What pruning is asked to do, and what it reports. The reports' field names are JSON keys.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/gpu/arch.hpp"
#include "core/results/problem.hpp"

namespace matrix::prune {

// What one traced program used of the input.
struct Workload {
  // Written into each pruned file, for `inspect` to show.
  std::string record;
  Arch gpu;
  // By cubin_hash().
  std::set<uint64_t> cubins;
  // The linked files that it loaded, by their names in the input.
  std::set<std::string> opened;
};

struct Options {
  // With none, the code of every GPU stays.
  std::vector<Arch> gpus;
  bool compress = false;
  bool strip_debug = false;
  bool modify_nvidia_libraries = false;
  std::optional<Workload> workload;
};

enum class Treatment { pruned, unchanged, proprietary, not_understood, left_out };
constexpr auto enum_names(Treatment /*unused*/) {
  return std::array{"pruned", "unchanged", "proprietary", "not-understood", "left-out"};
}

struct PrunedFile {
  std::string name;
  Treatment treatment = Treatment::unchanged;
  // Why it was left as it is. For a proprietary file, whose code it holds.
  std::string reason;
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  // The stored code that the targets do not use. It is still there unless the file was pruned.
  uint64_t unused_code_bytes = 0;
  // GPU code that stays because it is damaged, of an unknown kind, or outside any fatbin.
  uint64_t unread_code_bytes = 0;
  // The entries that were packed with zstd.
  uint64_t repacked_entries = 0;
  // The targets for which it has no code, though it had some for other GPUs.
  std::vector<std::string> unserved_gpus;
};

struct PruneReport {
  std::string input;
  // Absent in a dry run.
  std::optional<std::string> out;
  std::vector<std::string> gpus;
  // As stored on disk: a wheel counts with its compressed size.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  // The binaries and packages. Any other file is copied.
  std::vector<PrunedFile> files;
  std::vector<Problem> findings;
};

}  // namespace matrix::prune
