// What a package would meet on this machine. Field names are JSON keys.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/system/files.hpp"

namespace matrix::package {

struct Machine {
  // As nvidia-smi names them. Empty if the user named the GPUs.
  std::vector<std::string> gpus;
  std::string driver;
  std::string processor;
  std::string glibc;
  std::vector<std::string> library_path;
  // The interpreter that would load the modules. The loader searches its RPATH for them too.
  std::optional<std::string> python;
  // The user named the driver, so its libraries need not be here.
  bool assumes_driver = false;
  // Why no GPU was found, where none was named either.
  std::string no_gpu_reason;
};

// All but the GPUs, the driver and Python.
Machine this_machine();

// From each library's name to its paths, in the order of a file such as /etc/ld.so.cache.
std::multimap<std::string, std::string> parse_loader_cache(std::string_view cache);

// What `inspect --here` reads for the name that was typed.
struct Installation {
  std::vector<fs::path> folders;
  std::optional<std::string> python;
  // The normalised name of the one package to judge; empty for all.
  std::string package;
};

// Takes a virtual or conda environment, a folder of packages, or the name of a package that the python3 on
// the PATH has. Nothing for anything else. It runs no program.
std::optional<Installation> find_installation(const std::string& typed);

}  // namespace matrix::package
