#include <charconv>
#include <cstring>

#include <CLI/CLI.hpp>

#include "cli/completion.hpp"
#include "cli/output_flags.hpp"
#include "cli/subcommand.hpp"
#include "core/formats/json.hpp"
#include "core/system/assets.hpp"
#include "core/system/progress.hpp"

namespace matrix::cli {
namespace {

// CLI11 would read "[a,b]" as two values, so such a word passes through it behind this.
constexpr char shield = '\x1F';

// Last first, as CLI11 takes them.
std::vector<std::string> shielded_words(int argc, char** argv) {
  std::vector<std::string> words;
  for (int i = argc - 1; i > 0; --i)
    words.push_back(std::string(argv[i][0] == '[' ? 1 : 0, shield) + argv[i]);
  return words;
}

std::string unshielded(const std::string& word) {
  return word.substr(word.starts_with(shield) ? 1 : 0);
}

[[noreturn]] void refuse_unknown(const CLI::App& app, const std::string& word) {
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* option : app.get_options()) {
      for (const auto& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::string flag = word.substr(0, word.find('='));
    for (const CLI::App* command : app.get_subcommands()) {
      if (command->get_option_no_throw(flag) != nullptr)
        throw InputError("{} belongs to the command; put it after '{}'", flag, command->get_name());
    }
    throw InputError("unknown flag '{}'; {}", flag, spelling_hint(flag, known));
  }
  for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
  if (known.empty()) throw InputError("unexpected argument '{}'; see 'matrix help {}'", word, app.get_name());
  throw InputError("unknown command '{}'; {}", word, spelling_hint(word, known));
}

// Runs before CLI11's own complaint, since a misspelt flag is often why something required is missing.
void refuse_extras(const CLI::App& app) {
  for (const auto& word : app.remaining()) {
    if (word != "--") refuse_unknown(app, unshielded(word));
  }
  for (const CLI::App* command : app.get_subcommands()) refuse_extras(*command);
}

// These two are here, not among the other commands, since they read their declarations.
Action declare_completion(Subcommand& command, const std::vector<CommandHelp>& commands) {
  const auto shell = std::make_shared<Shell>();
  command.value({"shell", "SHELL", "The shell, which is bash, zsh or fish", true}, Subcommand::into(*shell));
  command.examples({"source <(matrix completion bash)", "matrix completion fish | source"});
  return [&commands, shell] {
    print(completion_script(*shell, commands));
    return exit_ok;
  };
}

ExitStatus print_help(const std::vector<CommandHelp>& commands, const std::string& name) {
  const auto command = std::ranges::find(commands, plain_word(name), &CommandHelp::name);
  if (name.empty() || command != commands.end()) {
    print(name.empty() ? overview_text(commands) : help_text(*command));
    return exit_ok;
  }
  // A finding is printed in brackets, and may be pasted so.
  const std::string kind = plain_word(replace_all(replace_all(name, "[", ""), "]", ""));
  const auto finding = std::ranges::find(finding_kinds(), kind, &FindingKind::kind);
  if (kind == "findings" || finding != finding_kinds().end()) {
    print(kind == "findings" ? findings_overview_text() : help_text(*finding));
    return exit_ok;
  }
  std::vector<std::string> known = {"findings"};
  for (const CommandHelp& each : commands) known.push_back(each.name);
  for (const FindingKind& each : finding_kinds()) known.push_back(each.kind);
  throw InputError("unknown command or finding '{}'; {}", name,
                   nearest_spelling(kind, known) ? spelling_hint(kind, known)
                                                 : "see 'matrix help' and 'matrix help findings'");
}

Action declare_help(Subcommand& command, const std::vector<CommandHelp>& commands) {
  const auto name = std::make_shared<std::string>();
  const auto json = std::make_shared<bool>();
  command.value(
      {"topic", "TOPIC", "A command, a finding, or 'findings' to list those (default: list the commands)"},
      Subcommand::into(*name));
  declare_format(command, *json);
  command.examples({"matrix help", "matrix help prune", "matrix help no-code-for-gpu"});
  return [&commands, name, json] {
    if (!*json) return print_help(commands, *name);
    if (!name->empty()) throw InputError("--format json describes everything, so it takes no topic");
    print(
        json_text({{"format", 1}, {"commands", as_json(commands)}, {"findings", as_json(finding_kinds())}}));
    return exit_ok;
  };
}

}  // namespace

void Subcommand::flag(const std::string& names, bool& target, const std::string& help) {
  flag(names, [&target] { target = true; }, help);
}

void Subcommand::flag(const std::string& names, const std::function<void()>& set, const std::string& help) {
  app_->add_flag_callback(names, set);
  help_->flags.push_back({names, "", help});
}

void Subcommand::value(const Value& value, const Setter& set) {
  const std::string shown =
      value.names.starts_with('-') ? value.names.substr(value.names.find("--")) : value.placeholder;
  const auto set_each = [set, shown](const CLI::results_t& typed) {
    try {
      for (const auto& each : typed) set(unshielded(each));
    } catch (const InputError& error) {
      throw InputError("{}: {}", shown, error.what());
    }
    return true;
  };
  CLI::Option* const option = app_->add_option(value.names, set_each);
  option->type_name(value.placeholder)->required(value.required);
  if (value.repeated) option->take_all();
  if (value.repeated && option->get_positional()) option->expected(1, -1)->allow_extra_args();
  help_->flags.push_back(value);
}

void Subcommand::examples(const std::vector<std::string>& command_lines) {
  help_->examples = command_lines;
}

Subcommand::Setter Subcommand::positive_number(unsigned& target) {
  return [&target](const std::string& typed) {
    const auto [end, error] = std::from_chars(typed.data(), typed.data() + typed.size(), target);
    if (error != std::errc() || end != typed.data() + typed.size() || target == 0) {
      throw InputError("expected a whole number above 0, found '{}'", typed);
    }
  };
}

ExitStatus run_command_line(int argc, char** argv, const std::vector<CommandGroup>& groups) {
  CLI::App app("", "matrix");
  app.set_version_flag("--version", "matrix " + matrix_version());
  app.require_subcommand(0, 1)->allow_extras();
  bool quiet = false;
  bool verbose = false;
  std::vector<CommandHelp> commands;
  std::map<std::string, Action> actions;
  char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
  const auto declare = [&](CommandHelp help, const std::function<Action(Subcommand&)>& declare_own) {
    Subcommand command(*app.add_subcommand(help.name), help,
                       std::max<ptrdiff_t>(argv + argc - dashes - 1, 0));
    actions[help.name] = declare_own(command);
    help.flags.push_back({"-q,--quiet", "", "Log only warnings and errors"});
    help.flags.push_back({"-v,--verbose", "", "Log each step, and why a cached step runs again"});
    commands.push_back(std::move(help));
  };
  for (const auto& [title, entries] : groups) {
    for (const CommandEntry& entry : entries) declare({title, entry.name, entry.summary}, entry.declare);
  }
  declare({groups.back().title, "completion", "Print a script that completes commands and flags in a shell"},
          [&](Subcommand& command) { return declare_completion(command, commands); });
  declare({groups.back().title, "help", "Explain a command or a finding"},
          [&](Subcommand& command) { return declare_help(command, commands); });
  std::vector<CLI::App*> everywhere = app.get_subcommands({});
  everywhere.push_back(&app);
  for (CLI::App* each : everywhere) {
    each->add_flag_callback("-q,--quiet", [&] { quiet = true; });
    each->add_flag_callback("-v,--verbose", [&] { verbose = true; });
  }
  const auto named = [&] {
    return app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name();
  };
  try {
    app.parse(shielded_words(argc, argv));
  } catch (const CLI::CallForHelp&) {
    return print_help(commands, named());
  } catch (const CLI::Success& version) {
    app.exit(version);
    return exit_ok;
  } catch (const CLI::ParseError& error) {
    refuse_extras(app);
    throw InputError("{}; see '{}'", error.what(), trim("matrix help " + named()));
  }
  refuse_extras(app);
  if (named().empty()) throw InputError("a command is needed\n\n{}", overview_text(commands));
  start_logging(verbose ? Verbosity::verbose : quiet ? Verbosity::quiet : Verbosity::normal);
  return actions.at(named())();
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw EnvironmentError("cannot write to standard output: {}", std::strerror(errno));
  }
}

}  // namespace matrix::cli
