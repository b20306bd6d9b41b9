#pragma once

#include <array>
#include <string>
#include <vector>

#include "cli/help.hpp"

namespace matrix::cli {

enum class Shell { bash, zsh, fish };
constexpr auto enum_names(Shell /*unused*/) {
  return std::array{"bash", "zsh", "fish"};
}

// Completes commands and their flags, and leaves the rest to the shell's file names.
std::string completion_script(Shell shell, const std::vector<CommandHelp>& commands);

}  // namespace matrix::cli
