#include "core/document/document.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/ranges.h>

#include "core/text/terminal_text.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

size_t display_width(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, std::not_fn(continues_character)));
}

std::string within_limit(const Block& block, const std::string& text) {
  if (text.size() <= block.most_bytes) return text;
  const size_t end = text.rfind('\n', block.most_bytes) + 1;
  const auto left_out = static_cast<uint64_t>(std::ranges::count(text.substr(end), '\n'));
  return fmt::format("{}\n{} more {}.\n", text.substr(0, end), format_count(left_out), block.rest_is);
}

std::string terminal_table(const Table& table) {
  const auto [grid, numeric] = grid_of(table);
  std::vector<size_t> widths(numeric.size());
  for (const Lines& line : grid) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], display_width(line[i]));
  }
  std::string result;
  for (const Lines& line : grid) {
    for (size_t i = 0; i < line.size(); ++i) {
      const std::string padding(widths[i] - display_width(line[i]), ' ');
      const std::string cell = terminal_text(line[i]);
      result += (numeric[i] ? padding + cell : cell + padding) + "  ";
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
      text += block.kind == Block::Kind::lines ? terminal_text(item) + "\n" : indented(item);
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
  const auto [grid, numeric] = grid_of(table);
  std::string result;
  for (const Lines& line : grid) {
    const bool is_first = result.empty();
    for (const auto& cell : line) result += "| " + markdown_text(cell) + " ";
    result += "|\n";
    if (!is_first) continue;
    for (const bool is_numeric : numeric) result += is_numeric ? "| ---: " : "| --- ";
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
    if ((block.kind == list || block.kind == table || block.kind == steps) && !text.empty())
      text = "**" + text + "**";
    if (!block.aside.empty()) text += " (" + markdown_text(block.aside) + ")";
    if (block.kind == fold) {
      // A summary is HTML, where a backslash escapes nothing.
      const std::string summary =
          replace_all(replace_all(terminal_text(block.text), "&", "&amp;"), "<", "&lt;");
      text =
          fmt::format("<details><summary>{}</summary>\n\n{}\n</details>", summary, as_markdown(block.parts));
    }
    if (!text.empty()) text += '\n';
    // An indented block is code, which nothing within it can end.
    if ((block.kind == table && !text.empty()) || block.kind == steps) text += '\n';
    for (const auto& item : block.items)
      text += (block.kind == steps ? "    " + terminal_text(replace_all(item, "\n", " "))
                                   : "- " + markdown_text(item)) +
              "\n";
    for (const auto& remark : block.remarks)
      text += fmt::format("- **{}:** {}\n", markdown_text(remark.subject), markdown_text(remark.text));
    if (block.kind == table) text += markdown_table(block.table);
    result += (result.empty() ? "" : "\n") + within_limit(block, text);
  }
  return result;
}

void replace_in(std::vector<Block>& blocks, std::string_view from, std::string_view to) {
  const auto change = [&](std::string& text) { text = replace_all(text, from, to); };
  for (Block& block : blocks) {
    if (block.kind == Block::Kind::steps) continue;
    change(block.text);
    std::ranges::for_each(block.items, change);
    for (Lines& row : block.table.rows) std::ranges::for_each(row, change);
    replace_in(block.parts, from, to);
  }
}

}  // namespace

Document& Document::add(Block block, bool left_out) {
  Block settings = std::exchange(next_, {});
  block.attached = settings.attached;
  block.tone = settings.tone;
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
  std::string title = table.title;
  return add({.kind = Block::Kind::table, .text = std::move(title), .table = std::move(table)}, left_out);
}

Document& Document::next(const std::vector<NextStep>& steps) {
  Lines items;
  for (const auto& [command, purpose] : steps)
    items.push_back(joined({without_credentials(shell_join(command)), purpose}, "  # "));
  return add({.kind = Block::Kind::steps, .text = "Next:", .items = std::move(items)}, steps.empty());
}

Document& Document::fold(std::string summary, Document content) {
  return add({.kind = Block::Kind::fold, .text = std::move(summary), .parts = std::move(content.blocks_)});
}

Document& Document::treemap(std::string title, std::vector<TreemapView> views) {
  const bool left_out = views.empty();
  return add({.kind = Block::Kind::treemap, .text = std::move(title), .views = std::move(views)}, left_out);
}

Document& Document::append(Document other) {
  std::ranges::move(other.blocks_, std::back_inserter(blocks_));
  return *this;
}

Document& Document::replace(std::string_view from, std::string_view to) {
  replace_in(blocks_, from, to);
  return *this;
}

Document& Document::tone(Tone tone) {
  next_.tone = tone;
  return *this;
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

std::pair<std::vector<Lines>, std::vector<bool>> grid_of(const Table& table) {
  std::vector<Lines> grid(table.rows.size() + 1);
  std::vector<bool> numeric;
  for (size_t column = 0; column < table.headings.size(); ++column) {
    const auto cell = [&](const Lines& row) { return column < row.size() ? row[column] : ""; };
    if (std::ranges::all_of(table.rows, &std::string::empty, cell)) continue;
    numeric.push_back(table.headings[column].starts_with('>'));
    grid[0].push_back(table.headings[column].substr(numeric.back() ? 1 : 0));
    for (size_t row = 0; row < table.rows.size(); ++row) grid[row + 1].push_back(cell(table.rows[row]));
  }
  return {grid, numeric};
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
