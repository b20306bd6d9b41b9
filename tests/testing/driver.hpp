#pragma once

#include "core/system/assets.hpp"
#include "core/system/process.hpp"

namespace matrix::testing {

// Runs the built `matrix`, as a user would. Only for tests/cli, which is built after it.
inline ProcessResult run_matrix(std::vector<std::string> arguments,
                                std::map<std::string, std::string> environment = {}) {
  arguments.insert(arguments.begin(), matrix_path().parent_path() / "matrix");
  return run_process(
      {.arguments = std::move(arguments), .environment = std::move(environment), .timeout_seconds = 600});
}

}  // namespace matrix::testing
