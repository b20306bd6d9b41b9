#include "cli/output_flags.hpp"

#include <spdlog/spdlog.h>

#include "core/system/files.hpp"
#include "core/text/units.hpp"

namespace matrix::cli {
namespace {

void declare_formats(Subcommand& command, const std::vector<Format>& offered,
                     const std::function<void(Format)>& set) {
  std::vector<std::string> names;
  for (const Format format : offered) names.push_back(name_of(format));
  const auto choose = [set, chosen = std::make_shared<std::optional<Format>>()](Format format) {
    if (chosen->value_or(format) != format)
      throw InputError("give one format, not both {} and {}", name_of(**chosen), name_of(format));
    *chosen = format;
    set(format);
  };
  const auto read = [names, choose](const std::string& typed) {
    const std::string word = same_word(typed, "md") ? "markdown" : plain_word(typed);
    if (std::ranges::count(names, word) == 0)
      throw InputError("unknown value '{}'; {}", typed, spelling_hint(typed, names));
    choose(parse_enum<Format>(word));
  };
  names.front() += " (default)";
  command.value({"--format", "FORMAT",
                 "Give the result as " + replace_all(listed(names, names.size()), " and ", " or ")},
                read);
  for (const Format format : {Format::json, Format::markdown}) {
    if (std::ranges::count(offered, format) > 0)
      command.flag(
          "--" + name_of(format), [choose, format] { choose(format); },
          "This is short for --format " + name_of(format));
  }
}

}  // namespace

void declare_format(Subcommand& command, bool& json) {
  declare_formats(command, {Format::text, Format::json},
                  [&json](Format format) { json = format == Format::json; });
}

void declare_format(Subcommand& command, bool& json, bool& markdown) {
  declare_formats(command, {Format::text, Format::markdown, Format::json}, [&json, &markdown](Format format) {
    json = format == Format::json;
    markdown = format == Format::markdown;
  });
}

void DocumentOutput::declare(Subcommand& command, std::vector<Format> offered, Format json_file) {
  offered_ = std::move(offered);
  json_file_ = json_file;
  declare_formats(command, offered_, [this](Format format) { format_ = format; });
  command.value({"-o,--out", "FILE",
                 "Write to this file, in the format of its ending: report.html, report.md", false, true},
                Subcommand::appended_to(files_));
}

Format DocumentOutput::format_of(const fs::path& file) const {
  if (format_) return *format_;
  const std::map<std::string, Format> by_ending{
      {".html", Format::html}, {".htm", Format::html}, {".md", Format::markdown}, {".xml", Format::junit},
      {".csv", Format::csv},   {".json", json_file_},  {".txt", Format::text}};
  const auto found = by_ending.find(lower(file.extension().string()));
  if (found == by_ending.end() || std::ranges::count(offered_, found->second) == 0) {
    throw InputError(
        "cannot tell the format from the name {}; add --format, or name a file such as report.html",
        file.string());
  }
  return found->second;
}

void DocumentOutput::check(const std::vector<fs::path>& inputs) const {
  for (const fs::path& file : files_) {
    if (fs::is_directory(file)) throw InputError("--out: {} is a folder; name a file in it", file.string());
    for (const fs::path& input : inputs) {
      if (std::error_code absent; fs::equivalent(file, input, absent))
        throw InputError("--out: {} is one of the inputs; name another file", file.string());
    }
    format_of(file);
  }
}

bool DocumentOutput::wants(Format format) const {
  if (files_.empty()) return format_.value_or(Format::text) == format;
  return std::ranges::any_of(files_, [&](const fs::path& file) { return format_of(file) == format; });
}

void DocumentOutput::write(const std::function<std::string(Format)>& render) const {
  if (files_.empty()) return print(render(format_.value_or(Format::text)));
  for (const fs::path& file : files_) {
    const std::string text = render(format_of(file));
    write_file(file, text);
    spdlog::info("wrote {} ({})", file.string(), format_bytes(text.size()));
  }
}

}  // namespace matrix::cli
