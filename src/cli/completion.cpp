#include "cli/completion.hpp"

#include <fmt/ranges.h>

#include "core/text/strings.hpp"

namespace matrix::cli {
namespace {

// Lets zsh run bash's script. bashcompinit needs compinit, which a new user's zsh has not run.
constexpr const char* zsh_preamble =
    R"((( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
autoload -U +X bashcompinit && bashcompinit
)";

std::string command_names(const std::vector<CommandHelp>& commands) {
  std::vector<std::string> names;
  for (const auto& command : commands) names.push_back(command.name);
  return fmt::to_string(fmt::join(names, " "));
}

std::string bash_script(const std::vector<CommandHelp>& commands) {
  std::string cases;
  for (const auto& command : commands)
    cases += fmt::format("    {}) words='{}' ;;\n", command.name, fmt::join(command.long_flags(), " "));
  return fmt::format(R"script(_matrix() {{
  local typed=${{COMP_WORDS[COMP_CWORD]}} words=
  if [ "$COMP_CWORD" = 1 ]; then
    words='{}'
  elif [[ $typed == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
}}
complete -o default -F _matrix matrix
)script",
                     command_names(commands), cases);
}

std::string fish_script(const std::vector<CommandHelp>& commands) {
  std::string script =
      fmt::format("complete -c matrix -f -n __fish_use_subcommand -a '{}'\n", command_names(commands));
  // Only the first word is the command: a folder of results is often named `run`.
  for (const auto& command : commands) {
    script += fmt::format("complete -c matrix -n 'contains -- {} (commandline -opc)[2]' {}\n", command.name,
                          replace_all(fmt::to_string(fmt::join(command.long_flags(), " ")), "--", "-l "));
  }
  return script;
}

}  // namespace

std::string completion_script(Shell shell, const std::vector<CommandHelp>& commands) {
  if (shell == Shell::fish) return fish_script(commands);
  return (shell == Shell::zsh ? zsh_preamble : "") + bash_script(commands);
}

}  // namespace matrix::cli
