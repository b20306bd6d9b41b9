// A document as a page of HTML.
#include "core/document/document.hpp"
#include "core/document/junit.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"

namespace matrix::inline core {
namespace {

std::string element(std::string_view tag, std::string_view markup, std::string_view attributes = "") {
  return markup.empty() && tag != "td" && tag != "th"
             ? ""
             : fmt::format("<{0}{2}>{1}</{0}>\n", tag, markup, attributes);
}

std::string html_table(const Table& table) {
  const auto [grid, numeric] = grid_of(table);
  std::string rows;
  for (const Lines& line : grid) {
    std::string cells;
    for (size_t i = 0; i < line.size(); ++i)
      cells += element(rows.empty() ? "th" : "td", xml_text(line[i]), numeric[i] ? " class=number" : "");
    rows += element("tr", cells);
  }
  return element("div", element("table", rows), " class=scrolls tabindex=0");
}

// Radio buttons choose the view, which takes no script.
std::string html_treemaps(const std::vector<TreemapView>& views) {
  std::string markup;
  for (size_t i = 0; i < views.size(); ++i)
    markup += fmt::format("<input type=radio name=view id=view{0}{1}><label for=view{0}>{2}</label>{3}", i,
                          i == 0 ? " checked" : "", xml_text(views[i].name), treemap_svg(views[i].tiles));
  return element("div", markup, " class=views");
}

std::string as_html(const std::vector<Block>& blocks) {
  using enum Block::Kind;
  constexpr std::array tones{"", " class=good", " class=doubtful", " class=bad"};
  std::string result;
  for (const Block& block : blocks) {
    const std::string text = xml_text(block.text + (block.aside.empty() ? "" : " (" + block.aside + ")"));
    std::string items;
    for (const auto& item : block.items)
      items += element(block.kind == steps ? "pre" : block.kind == lines ? "p" : "li", xml_text(item));
    for (const auto& remark : block.remarks)
      items += element("li", xml_text(remark.subject + ": " + remark.text));
    const char* const tone = tones.at(static_cast<size_t>(block.tone));
    if (block.kind == fold) {
      result += element("details", element("summary", text) + as_html(block.parts));
    } else if (block.kind == table) {
      result += element("h2", text) + html_table(block.table);
    } else if (block.kind == treemap) {
      result += element("h2", text) + html_treemaps(block.views);
    } else if (block.kind == title || block.kind == steps) {
      result += element(result.empty() ? "h1" : "h2", text, tone) + items;
    } else if (block.kind == list || block.kind == remarks) {
      result += element("section", element("h3", text) + element("ul", items), tone);
    } else {
      result += element("p", text) + items;
    }
  }
  return result;
}

}  // namespace

std::string Document::html() const {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
{}{}{}</html>
)",
                     element("title", blocks_.empty() ? "" : xml_text(blocks_[0].text)),
                     element("style", read_file(asset("data/document.css"))), as_html(blocks_));
}

}  // namespace matrix::inline core
