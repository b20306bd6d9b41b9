// results.json. Field names are the JSON keys: add fields freely, but never rename or remove one.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/gpu/cpu.hpp"
#include "core/gpu/link_mode.hpp"
#include "core/results/coverage.hpp"
#include "core/results/gates.hpp"
#include "core/results/problem.hpp"
#include "core/results/size.hpp"
#include "core/results/timing.hpp"

namespace matrix::inline core {

inline constexpr int results_format = 1;

enum class CellStatus { ok, failed, skipped, unavailable };
constexpr auto enum_names(CellStatus /*unused*/) {
  return std::array{"ok", "failed", "skipped", "unavailable"};
}

struct PackageRecord {
  std::string name;
  std::string version;
  // "apt", "conda", "pip", "nvidia", "url", "image", "path" or "installed".
  std::string source;
  std::string sha256;
  std::string licence;
};

// One version of an NVIDIA library that a cell's program or benchmark really loaded.
struct LoadedVersion {
  // As the table of libraries has it: "cudnn".
  std::string name;
  // As much of it as its files tell.
  std::string version;
  std::vector<std::string> files;
  // False for the program's own copy.
  bool from_cell = false;
};

// Paths in here start with $STORE or ~, so that results can be shared.
struct Provenance {
  std::string cuda_version;
  std::string cudnn_version;
  std::vector<PackageRecord> packages;
  std::string image;
  std::string compiler;
  std::string linker;
  std::string link_line;
  // Relative to results.json.
  std::string log;
  std::string reproduce;
  // Set only for a cell that was cross-built.
  std::optional<Cpu> cpu;
  // Set once a program or a benchmark has run.
  std::optional<std::vector<LoadedVersion>> loaded;
};

struct CellResult {
  std::string id;
  Axes axes;
  CellStatus status = CellStatus::failed;
  // Why the cell is not `ok`. Cells with one cause share the text, so that it can be shown once.
  std::string reason;
  // "docker" or "host".
  std::string backend;
  // The id of the cell that this one is compared with; a baseline names itself. Empty if there is none.
  std::string baseline;
  LinkProfile link;
  std::optional<Size> size;
  std::optional<Coverage> coverage;
  std::vector<Problem> findings;
  // One for each GPU model. If there is none, `not_timed_reason` says why.
  std::vector<GpuRun> timings;
  std::string not_timed_reason;
  Provenance provenance;
};

struct Results {
  int format = results_format;
  std::string tool_version;
  std::string name;
  // UTC, as 2026-12-25T06:00:00Z.
  std::string created;
  std::string suite;
  // The axes in the matrix's order.
  std::vector<std::string> axis_names;
  // The matrix's target GPUs ("sm_86"); empty means all.
  std::vector<std::string> gpus;
  std::vector<std::string> notices;
  std::vector<CellResult> cells;
  std::vector<GateSet> gates;
  // The id of the cell that the team ships today, if the matrix names one.
  std::optional<std::string> current;
  KernelLists kernel_lists;
  // The matrix's, which is the report's default.
  std::optional<uint64_t> size_budget;
  // The command, where the cells ran a user's program.
  std::optional<std::string> program;
  // The axes whose every value ships, so that each value gets a decision.
  std::optional<std::vector<std::string>> ship_each;
  std::optional<AxisSpellings> spellings;
};

std::string results_json(const Results& results);
Results parse_results(std::string_view text, std::string_view origin);

// Takes results.json, or the folder that holds it.
Results read_results(const std::filesystem::path& file_or_folder);

}  // namespace matrix::inline core
