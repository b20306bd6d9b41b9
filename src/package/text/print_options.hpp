// What the texts about a package share: how much they show, and how they cut long tables and names.
#pragma once

#include "core/document/document.hpp"
#include "core/text/units.hpp"

namespace matrix::package {

inline constexpr size_t rows_on_a_screen = 3;

struct PrintOptions {
  static constexpr size_t usual_rows = 10;

  bool markdown = false;
  // Longer tables end in one row for the rest, so that they still add up.
  size_t most_rows = usual_rows;
  // Whether the user asked what to cut, which then is the answer.
  bool savings_first = false;
  // The inputs and the limits as they were typed, for the commands to run next.
  Lines inputs;
  Lines limits;

  bool all() const { return most_rows > usual_rows; }
  // Whether it has to fit a terminal's screen.
  bool brief() const { return !markdown && !all(); }
  // "matrix NAME INPUTS LIMITS FLAGS".
  Lines command(const std::string& name, const Lines& flags) const;
};

// Sums the rows past the limit into one, named "[12 more]". One that stood for a single row would save
// nothing.
template <typename Row, typename... Number>
std::vector<Row> folded(std::vector<Row> rows, size_t most_rows, std::string Row::* name,
                        Number Row::*... sums) {
  if (rows.empty() || rows.size() - 1 <= most_rows) return rows;
  Row rest;
  rest.*name = fmt::format("[{} more]", format_count(rows.size() - most_rows));
  for (; rows.size() > most_rows; rows.pop_back()) ((rest.*sums += rows.back().*sums), ...);
  rows.push_back(rest);
  return rows;
}

inline std::string count_or_blank(uint64_t count) {
  return count == 0 ? "" : format_count(count);
}

inline std::string bytes_or_blank(uint64_t bytes) {
  return bytes == 0 ? "" : format_bytes(bytes);
}

// Cuts the long names in one column where they agree, unless everything is to be shown.
Table with_short_names(Table table, size_t column, const PrintOptions& options);

// A file in one of several wheels is named "WHEEL/PATH". This leaves WHEEL out of the document, but for what
// is needed to tell two of these files apart.
void leave_out_wheel_names(Document& document, const Lines& files);

}  // namespace matrix::package
