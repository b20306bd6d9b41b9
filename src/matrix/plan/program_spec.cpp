#include "matrix/plan/program_spec.hpp"

#include <ranges>

#include "core/system/files.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::plan {

Program read_program(const std::optional<YamlNode>& node, const TypedMatrix& typed, const fs::path& base) {
  Program program{.folder = base};
  if (node) {
    node->allow_keys({"command", "requirements", "from", "until", "time_limit"});
    const YamlNode command = node->at("command");
    program.command = command.texts();
    if (program.command.empty() || trim(program.command[0]).empty()) command.fail("the command is empty");
    // Plain words need no shell, and the first of them then tells which Python runs.
    if (command.is_scalar()) {
      const std::string text(trim(command.text()));
      const std::vector<std::string> words = split(text, ' ');
      const bool plain =
          text.find_first_of("\"'\\$`|&;<>(){}[]*?~#\t\n") == std::string::npos && !contains(words[0], "=");
      program.command = plain ? words : std::vector<std::string>{"sh", "-ec", text};
    }
    if (const auto from = node->find("from")) program.window.from = from->text();
    if (const auto until = node->find("until")) program.window.until = until->text();
    if (const auto limit = node->find("time_limit")) program.time_limit_seconds = limit->parse(parse_seconds);
  }
  if (!typed.command.empty())
    std::tie(program.command, program.folder) = std::pair(typed.command, fs::current_path().string());
  if (!typed.window.from.empty()) program.window.from = typed.window.from;
  if (!typed.window.until.empty()) program.window.until = typed.window.until;
  return program;
}

const NvidiaLibrary* library_of_axis(const std::string& axis) {
  const NvidiaLibrary* const library = find_library(axis);
  return library != nullptr && library->component != library->name && library->packages.contains("pip")
             ? library
             : nullptr;
}

std::string parse_requirement(const std::string& typed) {
  if (trim(typed).empty() || trim(typed).starts_with('-') || contains(trim(typed), "\n"))
    throw InputError("'{}' is not a requirement such as numpy>=2", typed);
  return std::string(trim(typed));
}

std::string with_axis_values(const std::string& requirement, const Axes& axes) {
  std::string text;
  std::string_view rest = requirement;
  for (size_t at = 0; (at = rest.find('$')) != std::string_view::npos;) {
    text += rest.substr(0, at);
    rest.remove_prefix(at + 1);
    const bool braced = rest.starts_with('{');
    const auto spelling = [&](const std::string& axis) { return braced ? "{" + axis + "}" : axis; };
    // From the last, so that $torchvision is not taken for $torch.
    const auto axis = std::find_if(axes.rbegin(), axes.rend(),
                                   [&](const auto& each) { return rest.starts_with(spelling(each.first)); });
    const size_t end = axis == axes.rend() ? 0 : spelling(axis->first).size();
    if (end == 0 ||
        (!braced && end < rest.size() && std::isalnum(static_cast<unsigned char>(rest[end])) != 0)) {
      const auto names = std::views::keys(axes);
      throw InputError("'{}' names no axis after its $; the axes are {}", without_credentials(requirement),
                       listed({names.begin(), names.end()}, axes.size()));
    }
    text += axis->second;
    rest.remove_prefix(end);
  }
  return text.append(rest);
}

}  // namespace matrix::plan
