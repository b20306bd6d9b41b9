#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

std::string lower(std::string_view text);
std::string_view trim(std::string_view text);
// Empty pieces are dropped.
std::vector<std::string> split(std::string_view text, char separator);
// Without the empty parts.
std::string joined(std::vector<std::string> parts, std::string_view separator = ", ");
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string last_lines(std::string_view text, size_t count);
// Of "it failed: " and a traceback, those first words and the last line, which names the error.
std::string failure_in_a_line(const std::string& text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// In lower case, with `-` between its words in place of `_` or a space.
std::string plain_word(std::string_view word);

inline bool same_word(std::string_view a, std::string_view b) {
  return plain_word(a) == plain_word(b);
}

// Shell wildcards; `*` also matches `/`.
bool matches_glob(const std::string& pattern, const std::string& text);

// The candidate that the word is most likely a mistake for, if one is close.
std::optional<std::string> nearest_spelling(std::string_view word,
                                            const std::vector<std::string>& candidates);
// "did you mean 'x'?" when a candidate is close, else "expected one of: x, y".
std::string spelling_hint(std::string_view word, const std::vector<std::string>& candidates);

// In UTF-8, each byte of a character but its first.
constexpr bool continues_character(char byte) {
  return (byte & 0xC0) == 0x80;
}

// With `_` for each byte that is not a letter, a digit, `.` or `-`. Cell ids and store names depend on it.
std::string safe_file_name(std::string_view text);

// With a backslash before each of the `special` characters.
std::string backslashed(std::string_view text, std::string_view special);
std::string shell_quote(std::string_view word);
std::string shell_join(const std::vector<std::string>& words);

// Hides the user, password and token in every URL within the text.
std::string without_credentials(const std::string& text);

// "a, b and c", or "a, b and 7 more".
std::string listed(const std::vector<std::string>& words, size_t at_most = 4);

// With a full stop at its end, unless it is empty.
std::string sentence(std::string text);

// At most that many bytes, cut at a character's start, and then "…".
std::string shortened(const std::string& text, size_t bytes);

}  // namespace matrix::inline core
