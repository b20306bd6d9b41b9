// Assembles the page: page/index.html with its style, scripts, data and chart library inlined.
#include <memory>

#include <libdeflate.h>

#include "core/document/junit.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/text/base64.hpp"
#include "matrix/report/page_data.hpp"
#include "matrix/report/report.hpp"
#include "matrix/report/spelled.hpp"

namespace matrix::report {
namespace {

std::string gzip(std::string_view text) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(6), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(compressor.get(), text.size()), '\0');
  packed.resize(
      libdeflate_gzip_compress(compressor.get(), text.data(), text.size(), packed.data(), packed.size()));
  return packed;
}

// Base64 holds no markup, so no name in the results can end the element.
std::string packed_block(const std::string& name, std::string_view gzipped) {
  return fmt::format("<script type=\"application/gzip\" id=\"block-{}\">{}</script>\n", name,
                     base64(gzipped));
}

// The scripts are ES modules that import each other as "report/NAME.js". An import map gives each of those
// names its text, so that they need no bundler.
std::string import_map(const fs::path& page) {
  Json imports = Json::object();
  for (const auto& file : list_files_below(page)) {
    if (file.extension() != ".js") continue;
    imports["report/" + file.lexically_relative(page).generic_string()] =
        "data:text/javascript;base64," + base64(read_file(file));
  }
  return fmt::format("<script type=\"importmap\">{}</script>", json_text({{"imports", imports}}, 0));
}

// Replaces each <!--NAME--> in one pass, so that a part is never searched for slots itself.
std::string fill_slots(std::string_view page, const std::map<std::string, std::string>& parts) {
  std::string result;
  for (size_t start = page.find("<!--"); start != std::string_view::npos; start = page.find("<!--")) {
    const size_t end = page.find("-->", start);
    result += page.substr(0, start);
    result += parts.at(std::string(page.substr(start + 4, end - start - 4)));
    page.remove_prefix(end + 3);
  }
  return result += page;
}

}  // namespace

std::string html_report(const Results& results, const recommend::Goal& goal, const ExtraBlocks& extras) {
  const fs::path page = asset("report");
  std::string blocks;
  const SpelledRun spelled(results, goal);
  for (const auto& [name, json] : page_data(spelled.results(), spelled.goal()))
    blocks += packed_block(name, gzip(json_text(json, -1)));
  for (const auto& [name, json] : extras) blocks += packed_block(name, gzip(json));
  blocks += packed_block("plotly", read_file(asset("plotly/plotly.min.js.gz")));
  return fill_slots(read_file(page / "index.html"),
                    {{"style", "<style>\n" + read_file(page / "style.css") + "</style>"},
                     {"modules", import_map(page)},
                     {"name", xml_text(results.name)},
                     {"summary", xml_text(terminal_summary(results, goal))},
                     {"licence", xml_text(read_file(asset("plotly/LICENSE.txt")))},
                     {"blocks", blocks}});
}

}  // namespace matrix::report
