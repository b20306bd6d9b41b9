// What the build stage hands to measuring and benchmarking: files on this machine.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/gpu/link_mode.hpp"

namespace matrix::inline core {

// One vendor library, and how the cell took it in.
struct LinkedLibrary {
  // "cublas" or "cudnn".
  std::string name;
  LinkMode mode = LinkMode::dynamic;
  // The vendor's shared libraries of this version, shipped or not: libcublas and libcublasLt, or all of
  // cuDNN's.
  std::vector<std::filesystem::path> references;
  // The vendor's archives, before any pruning. Empty in mode `dynamic`.
  std::vector<std::filesystem::path> archives;
};

struct ShippedPath {
  // As the loader asks for it: "libcudnn_ops.so.9".
  std::string name;
  // "payload", "cudnn", "cublas" or "cuda".
  std::string library;
  std::filesystem::path file;
  // It was unpacked from an artifact that is a package, which ships too.
  bool packaged = false;
};

// A project's own way to be timed. Bundles store it, so its field names are part of a file format.
struct ProjectBenchmark {
  // Shell commands; one of them may be empty.
  std::string command;
  std::string startup;
  bool gpu = true;
  // For each process.
  double time_limit_seconds = 600;
  // The cell's axes.
  std::map<std::string, std::string> environment;
};

// The part of a run between two of the lines that it prints. An empty text stands for its start or its end.
struct Window {
  std::string from;
  std::string until;

  bool is_whole() const { return from.empty() && until.empty(); }
};

// A user's program, which runs in place of the payload. Bundles store it too.
struct Program {
  std::vector<std::string> command;
  std::string folder;
  Window window;
  // For each run; 0 for none.
  double time_limit_seconds = 0;
  // The cell's axes.
  std::map<std::string, std::string> environment;
  // For each axis that swaps libraries, their SONAMEs. The program must load one of each.
  std::map<std::string, std::vector<std::string>> swapped;
  // Why the cell has no tools to replay the program's calls; empty if it has them.
  std::string cannot_replay;
};

// Folders among a cell's tools: a program's payload with its libraries, and what a project's benchmark must
// load in place of its own copies, though the project does not ship it.
inline constexpr const char* replay_folder = "matrix-replay";
inline constexpr const char* unshipped_folder = "matrix-unshipped";

struct BuiltCell {
  std::string id;
  std::string cuda_version;
  std::string cudnn_version;
  LinkProfile link;
  std::vector<LinkedLibrary> libraries;
  // The payload first, then every NVIDIA library that it may load.
  std::vector<ShippedPath> shipped;
  // Holds each of `shipped` under its name, and nothing else.
  std::filesystem::path library_folder;
  // Holds the runner, and what it needs but does not ship (CUPTI).
  std::filesystem::path tools_folder;
  // The SONAMEs of what `link.drop` leaves out, which must not be found elsewhere while the cell is timed.
  std::vector<std::string> dropped;
  // Empty for the built-in payload, and for a project that has none.
  std::optional<ProjectBenchmark> benchmark;
  // With this, `shipped` has only the libraries that the cell swaps in.
  std::optional<Program> program;
  // Holds the packages of `requirements`; empty if there are none.
  std::filesystem::path python_folder;

  std::filesystem::path payload() const { return library_folder / shipped.at(0).name; }
  std::filesystem::path runner() const { return tools_folder / "runner"; }
};

}  // namespace matrix::inline core
