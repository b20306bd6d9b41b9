// What a command prints, apart from its form. Whatever it is given stays literal text: only the functions
// that render it know any markup, and only they escape. An empty table or list is left out.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/document/treemap.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {

using Lines = std::vector<std::string>;

struct Table {
  std::string title;
  // A heading that starts with `>` marks a column of numbers, aligned to the right. An empty column is left
  // out.
  Lines headings;
  std::vector<Lines> rows;
};

struct Remark {
  std::string subject;
  std::string text;
};

// Something to do next.
struct NextStep {
  Lines command;
  std::string purpose;
};

enum class Tone { plain, good, doubtful, bad };

struct Block {
  enum class Kind { title, paragraph, lines, list, remarks, table, steps, fold, treemap };

  Kind kind = Kind::paragraph;
  std::string text;
  std::string aside;
  size_t level = 0;
  Lines items;
  std::vector<Remark> remarks;
  Table table;
  std::vector<Block> parts;
  bool attached = false;
  size_t most_bytes = std::string::npos;
  std::string rest_is;
  std::vector<TreemapView> views;
  Tone tone = Tone::plain;
};

class Document {
 public:
  Document& title(std::string text, size_t level = 3);
  Document& paragraph(std::string text);
  // Statements that each stand alone.
  Document& lines(Lines items);
  // Items under a heading, which may be empty. The aside follows the heading in brackets.
  Document& list(std::string heading, Lines items, std::string aside = "");
  Document& remarks(std::vector<Remark> remarks);
  Document& table(Table table);
  // Commands to paste, under the heading "Next".
  Document& next(const std::vector<NextStep>& steps);
  // Closed at first, in a form that can fold.
  Document& fold(std::string summary, Document content);
  // Only a page shows it.
  Document& treemap(std::string title, std::vector<TreemapView> views);
  Document& append(Document other);
  // In all the text so far, except in commands.
  Document& replace(std::string_view from, std::string_view to);

  // On a terminal, no blank line comes before the next block.
  Document& attach();
  // On a page, the next block has that colour.
  Document& tone(Tone tone);
  // The next block keeps the lines that fit, and then says "12 more " and where the rest is.
  Document& limit(size_t bytes, std::string rest_is);

  std::string text() const;
  std::string markdown() const;
  // A whole page, which needs no other file and runs no script.
  std::string html() const;
  std::string rendered(bool in_markdown) const { return in_markdown ? markdown() : text(); }

 private:
  Document& add(Block block, bool left_out = false);

  std::vector<Block> blocks_;
  Block next_;
};

// Lines gathered under their reason, in the order in which the reasons first came.
class ByReason {
 public:
  // Returns the reason's place.
  size_t add(const std::string& reason, std::string line);
  const std::vector<std::pair<std::string, Lines>>& groups() const { return groups_; }

 private:
  std::map<std::string, size_t> places_;
  std::vector<std::pair<std::string, Lines>> groups_;
};

// The headings and then the rows, all of one length, and for each column whether it holds numbers.
std::pair<std::vector<Lines>, std::vector<bool>> grid_of(const Table& table);

// "and 1,200 more".
std::string and_more(size_t count);
// The first lines, and one for the rest.
Lines first_of(Lines lines, size_t most);

}  // namespace matrix::inline core
