// The Python that a user's command runs, and the packages that a cell gives it.
#pragma once

#include <optional>

#include "core/system/files.hpp"

namespace matrix::workload {

// Field names are those that the interpreter is asked to print.
struct Python {
  std::string program;
  // "3.12" and "2.36".
  std::string version;
  std::string glibc;
  // Where it looks for packages.
  std::vector<std::string> folders;
};

// The command's first word if that is a Python, and else the python3 on the PATH, if there is one.
std::optional<Python> python_of(const std::vector<std::string>& command, const fs::path& folder);

// The shell's commands that make and enter a virtual environment at `place`, which holds just `packages`. It
// is made for each use, so that the packages serve in a container and on another machine too.
std::string entering_environment(const fs::path& packages, const fs::path& place,
                                 const std::string& python = "python3");

// The command as it runs in such an environment.
std::vector<std::string> in_environment(std::vector<std::string> command, const fs::path& packages,
                                        const fs::path& place);

// The folders of NVIDIA's libraries among Python's packages.
std::vector<fs::path> nvidia_folders_in(const std::vector<std::string>& package_folders);

}  // namespace matrix::workload
