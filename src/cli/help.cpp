#include "cli/help.hpp"

#include <fmt/ranges.h>

#include "core/text/strings.hpp"

namespace matrix::cli {
namespace {

constexpr size_t page_width = 100;

// The text starts at `column`, and wraps to it.
std::string entry(const std::string& term, const std::string& text, size_t column) {
  std::string result;
  std::string line = term.empty() ? "" : "  " + term;
  const auto end_line = [&] { result += std::exchange(line, "") + "\n"; };
  if (line.size() + 2 > column) end_line();
  for (const auto& word : split(text, ' ')) {
    if (line.size() + 1 + word.size() > page_width) end_line();
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
  }
  end_line();
  return result;
}

}  // namespace

std::vector<std::string> CommandHelp::long_flags() const {
  std::vector<std::string> names;
  for (const FlagHelp& flag : flags) {
    if (flag.names.starts_with('-')) names.push_back(flag.names.substr(flag.names.find("--")));
  }
  return names;
}

std::string overview_text(const std::vector<CommandHelp>& commands) {
  std::string text =
      "What a CUDA build costs in bytes, GPU kernels and speed.\n\nUsage: matrix COMMAND [FLAGS]\n";
  std::string group;
  for (const CommandHelp& command : commands) {
    if (std::exchange(group, command.group) != command.group) text += "\n" + group + ":\n";
    text += entry(command.name, command.summary, 16);
  }
  return text +
         "\n'matrix help COMMAND' has its flags and examples, and 'matrix help FINDING' explains a finding.\n"
         "'matrix help findings' lists those, and 'matrix --version' prints the version.\n";
}

std::string findings_overview_text() {
  constexpr size_t column = 27;
  std::string text = "'matrix help FINDING' explains one of these, with an example and its fix.\n";
  std::string group;
  for (const FindingKind& finding : finding_kinds()) {
    if (std::exchange(group, finding.group) != finding.group) text += "\n" + group + ":\n";
    text += entry(finding.kind, sentence(finding.meaning.substr(0, finding.meaning.find(". "))), column);
  }
  return text;
}

std::string help_text(const FindingKind& finding) {
  std::string text =
      fmt::format("{}:\n{}\nExample:\n{}\nFix:\n{}", finding.kind, entry("", finding.meaning, 2),
                  entry("", finding.example, 2), entry("", finding.fix, 2));
  if (finding.acceptable)
    text += fmt::format(
        "\nIf it is meant, accept it under [tool.matrix] in pyproject.toml:\n"
        "  accept = [{{finding = \"{}\", reason = \"Say why\"}}]\n",
        finding.kind);
  return text;
}

std::string help_text(const CommandHelp& command) {
  constexpr size_t column = 30;
  std::string usage = "matrix " + command.name;
  std::string last_words;
  std::string arguments;
  std::string flags;
  for (const FlagHelp& flag : command.flags) {
    if (flag.names.starts_with('-')) {
      const std::string term = std::string(trim(replace_all(flag.names, ",", ", ") + " " + flag.placeholder));
      flags += entry(term, flag.text, column);
      if (flag.required) usage += " " + term.substr(term.find("--"));
      continue;
    }
    const std::string words = flag.placeholder + (flag.repeated ? "..." : "");
    (words.starts_with("--") ? last_words : usage) += flag.required ? " " + words : " [" + words + "]";
    arguments += entry(flag.placeholder, flag.text, column);
  }
  return fmt::format("{}.\n\nUsage: {} [FLAGS]{}\n{}{}\nFlags:\n{}\nExamples:\n  {}\n", command.summary,
                     usage, last_words, arguments.empty() ? "" : "\n", arguments, flags,
                     fmt::join(command.examples, "\n  "));
}

}  // namespace matrix::cli
