#include "core/document/document.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/ranges.h>

#include "core/document/junit.hpp"
#include "core/text/terminal_text.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

size_t display_width(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, std::not_fn(continues_character)));
}

bool is_numeric(const std::string& heading) {
  return heading.starts_with('>');
}

// The headings and then the rows, all of one length.
std::vector<Lines> grid_of(const Table& table) {
  std::vector<Lines> grid{table.headings};
  for (auto& heading : grid[0]) heading.erase(0, is_numeric(heading) ? 1 : 0);
  for (const Lines& row : table.rows) grid.emplace_back(row).resize(table.headings.size());
  return grid;
}

std::string within_limit(const Block& block, const std::string& text) {
  if (text.size() <= block.most_bytes) return text;
  const size_t end = text.rfind('\n', block.most_bytes) + 1;
  const auto left_out = static_cast<uint64_t>(std::ranges::count(text.substr(end), '\n'));
  return fmt::format("{}\n{} more {}.\n", text.substr(0, end), format_count(left_out), block.rest_is);
}

std::string terminal_table(const Table& table) {
  const auto grid = grid_of(table);
  std::vector<size_t> widths(table.headings.size());
  for (const Lines& line : grid) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], display_width(line[i]));
  }
  std::string result;
  for (const Lines& line : grid) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths[i] - display_width(line[i]), ' ');
      const std::string cell = terminal_text(line[i]);
      result += (is_numeric(table.headings[i]) ? padding + cell : cell + padding) + "  ";
    }
    result.erase(result.find_last_not_of(' ') + 1);
    result += '\n';
  }
  return result;
}

std::string indented(std::string_view text) {
  std::string result;
  for (const auto& line : split(text, '\n')) result += "  " + terminal_text(line) + "\n";
  return result;
}

std::string as_terminal(const std::vector<Block>& blocks) {
  std::string result;
  for (const Block& block : blocks) {
    if (block.kind == Block::Kind::treemap) continue;
    std::string text = terminal_text(block.text + (block.aside.empty() ? "" : " (" + block.aside + ")"));
    if (!text.empty()) text += '\n';
    for (const auto& item : block.items)
      text += block.kind == Block::Kind::list ? indented(item) : terminal_text(item) + "\n";
    for (const auto& remark : block.remarks) {
      const std::string_view body = trim(remark.text);
      text += terminal_text(remark.subject) +
              (contains(body, "\n") ? ":\n" + indented(body) : ": " + terminal_text(body) + "\n");
    }
    if (block.kind == Block::Kind::table) text += terminal_table(block.table);
    text += as_terminal(block.parts);
    result += (result.empty() || block.attached ? "" : "\n") + within_limit(block, text);
  }
  return result;
}

// Stays literal text, on one line, in GitHub's Markdown.
std::string markdown_text(std::string_view text) {
  return backslashed(terminal_text(replace_all(text, "\n", " ")), "\\`*_[]<>|~&#$!@");
}

std::string markdown_table(const Table& table) {
  std::string result;
  for (const Lines& line : grid_of(table)) {
    const bool is_first = result.empty();
    for (const auto& cell : line) result += "| " + markdown_text(cell) + " ";
    result += "|\n";
    if (!is_first) continue;
    for (const auto& heading : table.headings) result += is_numeric(heading) ? "| ---: " : "| --- ";
    result += "|\n";
  }
  return result;
}

std::string as_markdown(const std::vector<Block>& blocks) {
  using enum Block::Kind;
  std::string result;
  for (const Block& block : blocks) {
    if (block.kind == treemap) continue;
    std::string text = markdown_text(block.text);
    if (block.kind == title) text.insert(0, std::string(block.level, '#') + " ");
    if (block.kind == list && !text.empty()) text = "**" + text + "**";
    if (!block.aside.empty()) text += " (" + markdown_text(block.aside) + ")";
    if (block.kind == fold) {
      // A summary is HTML, where a backslash escapes nothing.
      const std::string summary =
          replace_all(replace_all(terminal_text(block.text), "&", "&amp;"), "<", "&lt;");
      text =
          fmt::format("<details><summary>{}</summary>\n\n{}\n</details>", summary, as_markdown(block.parts));
    }
    if (!text.empty()) text += '\n';
    for (const auto& item : block.items) text += "- " + markdown_text(item) + "\n";
    for (const auto& remark : block.remarks)
      text += fmt::format("- **{}:** {}\n", markdown_text(remark.subject), markdown_text(remark.text));
    if (block.kind == table) text += markdown_table(block.table);
    result += (result.empty() ? "" : "\n") + within_limit(block, text);
  }
  return result;
}

std::string element(std::string_view tag, std::string_view markup, std::string_view attributes = "") {
  return markup.empty() && tag != "td" ? "" : fmt::format("<{0}{2}>{1}</{0}>\n", tag, markup, attributes);
}

std::string html_table(const Table& table) {
  std::string rows;
  for (const Lines& line : grid_of(table)) {
    std::string cells;
    for (size_t i = 0; i < line.size(); ++i)
      cells += element(rows.empty() ? "th" : "td", xml_text(line[i]),
                       is_numeric(table.headings[i]) ? " class=number" : "");
    rows += element("tr", cells);
  }
  return element("div", element("table", rows));
}

std::string as_html(const std::vector<Block>& blocks) {
  using enum Block::Kind;
  std::string result;
  for (const Block& block : blocks) {
    const std::string text = xml_text(block.text + (block.aside.empty() ? "" : " (" + block.aside + ")"));
    std::string items;
    for (const auto& item : block.items) items += element("li", xml_text(item));
    for (const auto& remark : block.remarks)
      items += element("li", xml_text(remark.subject + ": " + remark.text));
    if (block.kind == fold) {
      result += element("details", element("summary", text) + as_html(block.parts));
    } else if (block.kind == table) {
      result += html_table(block.table);
    } else if (block.kind == treemap) {
      result += treemap_svg(block.tiles);
    } else {
      const char* const tag = block.kind == title  ? (result.empty() ? "h1" : "h2")
                              : block.kind == list ? "h3"
                                                   : "p";
      result += element(tag, text) + element("ul", items);
    }
  }
  return result;
}

constexpr std::string_view document_head = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em } h2 { font-size: 1.15em } h3 { font-size: 1em; margin-bottom: 0 }
h1, h3, li { overflow-wrap: anywhere }
div { overflow-x: auto; margin: 1.5em 0 }
table { border-collapse: collapse }
th, td { text-align: left; padding: .2em .8em; border-bottom: 1px solid #8884 }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
summary { cursor: pointer; margin: 1em 0 }
</style>
)";

}  // namespace

Document& Document::add(Block block, bool left_out) {
  Block settings = std::exchange(next_, {});
  block.attached = settings.attached;
  block.most_bytes = settings.most_bytes;
  block.rest_is = std::move(settings.rest_is);
  if (!left_out) blocks_.push_back(std::move(block));
  return *this;
}

Document& Document::title(std::string text, size_t level) {
  return add({.kind = Block::Kind::title, .text = std::move(text), .level = level});
}

Document& Document::paragraph(std::string text) {
  return add({.text = std::move(text)});
}

Document& Document::lines(Lines items) {
  const bool left_out = items.empty();
  return add({.kind = Block::Kind::lines, .items = std::move(items)}, left_out);
}

Document& Document::list(std::string heading, Lines items, std::string aside) {
  const bool left_out = heading.empty() && items.empty();
  return add({.kind = Block::Kind::list,
              .text = std::move(heading),
              .aside = std::move(aside),
              .items = std::move(items)},
             left_out);
}

Document& Document::remarks(std::vector<Remark> remarks) {
  const bool left_out = remarks.empty();
  return add({.kind = Block::Kind::remarks, .remarks = std::move(remarks)}, left_out);
}

Document& Document::table(Table table) {
  const bool left_out = table.rows.empty();
  return add({.kind = Block::Kind::table, .table = std::move(table)}, left_out);
}

Document& Document::fold(std::string summary, Document content) {
  return add({.kind = Block::Kind::fold, .text = std::move(summary), .parts = std::move(content.blocks_)});
}

Document& Document::treemap(std::vector<Tile> tiles) {
  return add({.kind = Block::Kind::treemap, .tiles = std::move(tiles)});
}

Document& Document::attach() {
  next_.attached = true;
  return *this;
}

Document& Document::limit(size_t bytes, std::string rest_is) {
  next_.most_bytes = bytes;
  next_.rest_is = std::move(rest_is);
  return *this;
}

std::string Document::text() const {
  return as_terminal(blocks_);
}

std::string Document::markdown() const {
  return as_markdown(blocks_);
}

std::string Document::html() const {
  return fmt::format("{}{}{}</html>\n", document_head,
                     element("title", blocks_.empty() ? "" : xml_text(blocks_[0].text)), as_html(blocks_));
}

size_t ByReason::add(const std::string& reason, std::string line) {
  const auto [place, is_new] = places_.try_emplace(reason, groups_.size());
  if (is_new) groups_.emplace_back(reason, Lines());
  groups_[place->second].second.push_back(std::move(line));
  return place->second;
}

std::string and_more(size_t count) {
  return fmt::format("and {} more", format_count(count));
}

Lines first_of(Lines lines, size_t most) {
  // A line for the rest that stood for just one would save nothing.
  if (const size_t count = lines.size(); count > most + 1) {
    lines.resize(most);
    lines.push_back(and_more(count - most));
  }
  return lines;
}

}  // namespace matrix::inline core
