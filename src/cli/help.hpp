#pragma once

#include <string>
#include <vector>

#include "core/results/finding_kinds.hpp"

namespace matrix::cli {

struct FlagHelp {
  // "--out", "-o,--out", or a name without dashes for a positional argument.
  std::string names;
  // Stands for the value in the help: "DIR".
  std::string placeholder;
  std::string text;
  bool required = false;
  bool repeated = false;
};

// What a command has declared. Field names are JSON keys.
struct CommandHelp {
  std::string group;
  std::string name;
  std::string summary;
  std::vector<FlagHelp> flags;
  std::vector<std::string> examples;

  // "--out" for each flag.
  std::vector<std::string> long_flags() const;
};

std::string overview_text(const std::vector<CommandHelp>& commands);
std::string help_text(const CommandHelp& command);
std::string help_text(const FindingKind& finding);
std::string findings_overview_text();

}  // namespace matrix::cli
