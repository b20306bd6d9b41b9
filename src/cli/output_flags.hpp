// --format and --out.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/subcommand.hpp"

namespace matrix::cli {

enum class Format { text, markdown, html, junit, csv, cases_csv, json, results };
constexpr auto enum_names(Format /*unused*/) {
  return std::array{"text", "markdown", "html", "junit", "csv", "cases-csv", "json", "results"};
}

// For a command that prints text or JSON, and for one that prints Markdown too.
void declare_format(Subcommand& command, bool& json);
void declare_format(Subcommand& command, bool& json, bool& markdown);

// For a command whose result is one document, which --out can put in files.
class DocumentOutput {
 public:
  // `json_file` is the format of a file whose name ends in ".json".
  void declare(Subcommand& command, std::vector<Format> offered, Format json_file = Format::json);

  // Throws InputError for a file that is an input, or whose format is unclear. Call it before the work.
  void check(const std::vector<std::filesystem::path>& inputs) const;
  bool wants(Format format) const;
  bool has_files() const { return !files_.empty(); }
  // To each file, or else to standard output.
  void write(const std::function<std::string(Format)>& render) const;

 private:
  Format format_of(const std::filesystem::path& file) const;

  std::vector<Format> offered_;
  Format json_file_ = Format::json;
  std::optional<Format> format_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace matrix::cli
