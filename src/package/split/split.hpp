// Makes a wheel for each generation of GPUs out of one wheel. The reports' field names are JSON keys.
#pragma once

#include "package/prune/options.hpp"
#include "package/split/naming.hpp"

namespace matrix::package {

struct SplitOptions {
  // Its GPUs are shared out among the wheels. With none, so are all that the original serves.
  prune::Options cuts;
  std::optional<uint64_t> size_budget;
  Scheme scheme = Scheme::version;
  // Where the output folder will be served, for the install commands.
  std::string url;
  bool overwrite = false;
};

struct SplitWheel {
  // "sm90".
  std::string label;
  // From the output folder.
  std::string file;
  std::vector<std::string> gpus;
  uint64_t bytes = 0;
  // The oldest that loads it on any of its GPUs.
  std::string least_driver;
  std::string install;
};

struct SplitReport {
  std::string input;
  uint64_t bytes = 0;
  // Absent if a wheel is over the budget: then nothing was written.
  std::optional<std::string> out;
  Scheme scheme = Scheme::version;
  std::optional<uint64_t> size_budget;
  std::vector<SplitWheel> wheels;
  // Those that the original serves, and that `cuts` does not name.
  std::vector<std::string> lost_gpus;
  std::vector<Problem> findings;
};

// Throws EnvironmentError if the wheels together would not run all that the original does.
SplitReport split_wheel(const fs::path& input, const fs::path& out, const SplitOptions& options);

}  // namespace matrix::package
