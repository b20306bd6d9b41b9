// How a command declares its flags. Only command_line.cpp includes CLI11, which takes seconds to compile.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/help.hpp"
#include "core/system/error.hpp"
#include "core/text/enum_names.hpp"

namespace CLI {
class App;
}

namespace matrix::cli {

class Subcommand {
 public:
  // Gets one typed value, and throws InputError if it is wrong.
  using Setter = std::function<void(const std::string&)>;

  using Value = FlagHelp;

  Subcommand(CLI::App& app, CommandHelp& help, size_t words_after_dashes)
      : app_(&app), help_(&help), words_after_dashes_(words_after_dashes) {}

  // A command that runs the user's words must not take a stray argument for them.
  size_t words_after_dashes() const { return words_after_dashes_; }

  void flag(const std::string& names, bool& target, const std::string& help);
  void flag(const std::string& names, const std::function<void()>& set, const std::string& help);
  void value(const Value& value, const Setter& set);
  // Shown at the end of the command's help.
  void examples(const std::vector<std::string>& command_lines);

  // Stores a std::string, a path, an optional of either, or a named enum.
  template <typename T>
  static Setter into(T& target) {
    return [&target](const std::string& typed) {
      if constexpr (NamedEnum<T>) {
        target = parse_enum<T>(typed);
      } else {
        target = typed;
      }
    };
  }
  template <typename T>
  static Setter appended_to(std::vector<T>& target) {
    return [&target](const std::string& typed) { target.emplace_back(typed); };
  }
  static Setter positive_number(unsigned& target);

 private:
  CLI::App* app_;
  CommandHelp* help_;
  size_t words_after_dashes_;
};

// Declares a command's flags, and returns what to run once they are parsed.
using Action = std::function<ExitStatus()>;
using Declaration = Action (*)(Subcommand&);

struct CommandEntry {
  std::string name;
  std::string summary;
  Declaration declare;
};

// The commands for one job.
struct CommandGroup {
  std::string title;
  std::vector<CommandEntry> commands;
};

// Parses the command line, starts logging, and runs the command that it names.
ExitStatus run_command_line(int argc, char** argv, const std::vector<CommandGroup>& groups);

// Results go to standard output through this, so that a full disk is noticed.
void print(std::string_view text);

}  // namespace matrix::cli
