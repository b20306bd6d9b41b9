// What pruning is asked to do, and what it reports. The reports' field names are JSON keys.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/gpu/gpu_code.hpp"
#include "core/results/problem.hpp"
#include "package/image/packing.hpp"
#include "package/inspect/served.hpp"
#include "package/stubs/workload.hpp"

namespace matrix::prune {

// Code that no GPU loads goes under any options.
struct Options {
  // With none, the code of every GPU stays, future ones too.
  std::vector<Arch> gpus;
  // For "9.0+PTX": the GPUs from this one on keep PTX to run.
  std::optional<Arch> ptx_from;
  // What goes although a GPU would load it. Cubins go by their SM, whatever their suffix.
  std::set<int> dropped_cubins;
  std::set<CodeKind> dropped_kinds;
  // Wildcards for files, by their path in the input or their name alone.
  std::vector<std::string> left_out;
  // The same for files that need no code for each of `gpus`.
  std::vector<std::string> optional_files;
  bool compress = false;
  bool strip_debug = false;
  bool strip_symbols = false;
  bool modify_nvidia_libraries = false;
  // The libraries that it never called give way to stubs.
  std::optional<stubs::Workload> workload;
  // Of the others, only the fatbins that it loaded stay.
  bool only_loaded_cubins = false;
  // Wildcards for the libraries and packages that stay as they are.
  std::vector<std::string> kept;
  // Where an environment's copy will be used.
  fs::path prefix;
  image::Packing layer_packing = image::Packing::gzip;
  // How many of an image's lowest layers stay whole. By default, NVIDIA's.
  std::optional<size_t> base_layers;

  // Takes one item of a list of GPUs, as it was typed.
  void add_gpu(const std::string& typed);
};

// The flags of `matrix prune` that say what to take out, as words.
std::vector<std::string> flags_of(const Options& options);

enum class Treatment { pruned, unchanged, proprietary, not_understood, left_out, stubbed, linked, spared };
constexpr auto enum_names(Treatment /*unused*/) {
  return std::array{"pruned",   "unchanged", "proprietary", "not-understood",
                    "left-out", "stubbed",   "linked",      "spared"};
}

struct PrunedFile {
  std::string name;
  Treatment treatment = Treatment::unchanged;
  // Why it was left as it is, or out. For a proprietary file, whose code it holds; for a link, the other
  // name.
  std::string reason;
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  // The stored code that the targets do not use. It is still there unless the file was pruned.
  uint64_t unused_code_bytes = 0;
  // GPU code that stays because it is damaged, of an unknown kind, or outside any fatbin.
  uint64_t unread_code_bytes = 0;
  // GPU code that stays because the file's own code may read it, as it would any other data.
  uint64_t embedded_code_bytes = 0;
  // The entries that were packed with zstd.
  uint64_t repacked_entries = 0;
  // The targets for which it has no code, though it had some for other GPUs.
  std::vector<std::string> unserved_gpus;
};

// A way to meet a size budget that costs GPUs or drivers, and so is the user's to choose.
struct Choice {
  std::string command;
  // Of the output, or of the largest of several.
  uint64_t bytes = 0;
  std::string cost;
};

// What one installed package still has that could go. The sizes are estimates of the download.
struct Leftover {
  std::string package;
  // Its libraries for GPUs, which a workload may never call.
  uint64_t library_bytes = 0;
  // Its static libraries, which only a build needs.
  uint64_t archive_bytes = 0;
};

struct PrunedLayer {
  std::string created_by;
  std::string digest_before;
  std::string digest_after;
  // As a registry would hold it. That is an estimate for a large layer from `docker save`.
  uint64_t download_before = 0;
  uint64_t download_after = 0;
  // Unpacked, of the files that later layers delete or replace.
  uint64_t hidden_bytes = 0;
  bool in_base = false;
};

struct PruneReport {
  std::string input;
  // Absent if nothing was written.
  std::optional<std::string> out;
  std::vector<std::string> gpus;
  // As stored on disk: a wheel counts with its compressed size.
  uint64_t bytes_before = 0;
  uint64_t bytes_after = 0;
  // The binaries and packages. Any other file is copied.
  std::vector<PrunedFile> files;
  std::vector<Problem> findings;
  // The GPUs that every file of the output has code for.
  std::vector<package::ServedGpu> serves;
  // The GPUs on which a file ran and no longer does, and those on which it now runs only from PTX.
  std::vector<std::string> lost_gpus;
  std::vector<std::string> gpus_left_to_ptx;
  // The GPUs that now need a newer driver.
  std::vector<package::ServedGpu> raised_drivers;
  // The cuts that were made, with those that a size budget added.
  std::vector<std::string> flags;
  std::optional<uint64_t> size_budget;
  // Of an image, lowest first.
  std::optional<std::vector<PrunedLayer>> layers;
  // Of an environment or an image that was pruned for no workload, the largest first.
  std::optional<std::vector<Leftover>> leftovers;
  // If the budget is not met.
  std::optional<std::vector<Choice>> choices;
};

}  // namespace matrix::prune
