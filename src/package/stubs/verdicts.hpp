// Which libraries give way to stubs.
#pragma once

#include "package/stubs/library.hpp"
#include "package/stubs/stub_writer.hpp"
#include "package/stubs/workload.hpp"

namespace matrix::stubs {

struct Verdict {
  std::optional<Trigger> stub;
  // The workload called it, so it is known which of its cubins were loaded.
  bool called = false;
  // The workload is known not to call it.
  bool unused = false;
  // --keep names it, so it stays byte for byte.
  bool spared = false;
  // Why a library for GPUs stays although the workload is not known to call it.
  std::string reason;

  bool operator==(const Verdict&) const = default;
};

struct Verdicts {
  // By the libraries' names. One that is absent has the default.
  std::map<std::string, Verdict> of;
  // For Workload::require_match(). A hash is empty where the size alone rules out a match.
  std::map<std::string, std::string> hashes;
  // The wildcards of --keep that fit something.
  std::set<std::string> used_wildcards;

  Verdict operator()(const std::string& name) const;
};

// `kept` holds wildcards for files and for packages.
Verdicts judge_libraries(const std::vector<Library>& libraries, const std::optional<Workload>& workload,
                         const std::vector<std::string>& kept);

// By its path in the input, or by its name alone.
bool fits_file(const std::vector<std::string>& wildcards, const std::string& name);

}  // namespace matrix::stubs
