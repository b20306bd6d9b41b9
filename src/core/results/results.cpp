#include "core/results/results.hpp"

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/text/text_file.hpp"

namespace matrix::inline core {

std::string results_json(const Results& results) {
  std::string text;
  append_json(text, results);
  return text += '\n';
}

Results parse_results(std::string_view text, std::string_view origin) {
  return parse_json_file<Results>(text, origin, {"the results of a matrix run", results_format, "cells"});
}

Results read_results(const fs::path& file_or_folder) {
  const fs::path file = fs::is_directory(file_or_folder) ? file_or_folder / "results.json" : file_or_folder;
  return parse_results(read_text(file), file.string());
}

}  // namespace matrix::inline core
