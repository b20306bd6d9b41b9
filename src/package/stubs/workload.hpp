// What a user's commands made of the libraries of an input. Files go by their content, so a record made on
// an environment serves for an image that holds it. Field names are JSON keys.
#pragma once

#include <array>
#include <map>
#include <set>

#include "core/gpu/arch.hpp"
#include "core/system/files.hpp"

namespace matrix::stubs {

enum class Use { unopened, loaded, called };
constexpr auto enum_names(Use /*unused*/) {
  return std::array{"unopened", "loaded", "called"};
}

struct TracedCommand {
  std::string command;
  // "sm_90".
  std::string gpu;
  // By tracer::cubin_hash(), in hexadecimal.
  std::vector<std::string> cubins;
};

struct TracedFile {
  std::string name;
  uint64_t bytes = 0;
  std::string sha256;
  // The most that any of the commands made of it.
  Use use = Use::called;
};

struct Workload {
  int format = 1;
  std::vector<TracedCommand> commands;
  std::vector<TracedFile> files;

  // Throws InputError if the two were not made on the same files.
  void add(const Workload& other);
  // Throws InputError unless these files, given by name with their hashes, are those that were traced. Some
  // that were never opened may be missing.
  void require_match(const std::map<std::string, std::string>& hashes) const;
  std::map<Arch, std::set<uint64_t>> loaded_cubins() const;
  // "`python train.py` on sm_90", with `verb` before each "on".
  std::string description(const std::string& verb = "") const;
};

// Throws InputError if the file is no sound record.
Workload read_workload(const fs::path& file);
void write_workload(const fs::path& file, const Workload& workload);

}  // namespace matrix::stubs
