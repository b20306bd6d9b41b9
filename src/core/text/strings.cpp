#include "core/text/strings.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <re2/re2.h>

#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

// Counts a swap of neighbours as one edit: it is the commonest typing mistake.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// Takes a URL from its "://" on.
std::string hide_credentials(std::string url) {
  // A password may hold a `/` that nobody escaped; only a number between the `:` and the `/` is a port.
  static const RE2 user_and_password(R"(://([^/]+|[^/:\[]+:(?:/|\d*[^\d/]).*)@)", RE2::Latin1);
  static const RE2 path_token(R"((://[^/]+)/t/[^/]+)", RE2::Latin1);
  static const RE2 query(R"((://[^?]+)\?.+)", RE2::Latin1);
  RE2::GlobalReplace(&url, user_and_password, "://***@");
  RE2::GlobalReplace(&url, path_token, R"(\1/t/***)");
  RE2::GlobalReplace(&url, query, R"(\1?***)");
  return url;
}

}  // namespace

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blank = " \t\r\n";
  const size_t first = text.find_first_not_of(blank);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blank) - first + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string joined(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return fmt::to_string(fmt::join(parts, separator));
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

std::string last_lines(std::string_view text, size_t count) {
  const auto lines = split(text, '\n');
  const auto first = lines.end() - static_cast<ptrdiff_t>(std::min(count, lines.size()));
  return fmt::to_string(fmt::join(first, lines.end(), "\n"));
}

std::string failure_in_a_line(const std::string& text) {
  const std::vector<std::string> lines = split(text, '\n');
  return lines.size() < 2 ? text : lines.front().substr(0, lines.front().find(": ")) + ": " + lines.back();
}

std::string plain_word(std::string_view word) {
  std::string plain = lower(trim(word));
  std::ranges::replace_if(plain, [](char c) { return c == '_' || c == ' '; }, '-');
  return plain;
}

bool matches_glob(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

std::optional<std::string> nearest_spelling(std::string_view word,
                                            const std::vector<std::string>& candidates) {
  if (candidates.empty()) return std::nullopt;
  const auto distance = [typed = lower(word)](const std::string& to) {
    // Of two that are as near, the one that agrees for longer.
    const std::string candidate = lower(to);
    return std::pair(edit_distance(typed, candidate),
                     typed.end() - std::ranges::mismatch(typed, candidate).in1);
  };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  if (distance(*nearest).first > std::max<size_t>(1, (word.size() + 1) / 3)) return std::nullopt;
  return *nearest;
}

std::string spelling_hint(std::string_view word, const std::vector<std::string>& candidates) {
  if (candidates.empty()) return "there is none to choose from";
  if (const auto nearest = nearest_spelling(word, candidates))
    return fmt::format("did you mean '{}'?", *nearest);
  return fmt::format("expected one of: {}", fmt::join(candidates, ", "));
}

std::string safe_file_name(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; }, '_');
  return name;
}

std::string backslashed(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(c)) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return "'" + replace_all(word, "'", R"('\'')") + "'";
}

std::string shell_join(const std::vector<std::string>& words) {
  std::string line;
  for (const auto& word : words) line += (line.empty() ? "" : " ") + shell_quote(word);
  return line;
}

std::string without_credentials(const std::string& text) {
  std::string result;
  size_t done = 0;
  for (size_t start = 0; (start = text.find("://", done)) != std::string::npos;) {
    const size_t end = std::min(text.find_first_of(" \t\r\n", start), text.size());
    result += text.substr(done, start - done) + hide_credentials(text.substr(start, end - start));
    done = end;
  }
  return result + text.substr(done);
}

std::string listed(const std::vector<std::string>& words, size_t at_most) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  const size_t leading = words.size() > at_most ? at_most - 1 : words.size() - 1;
  const std::string last =
      words.size() > at_most ? format_count(words.size() - leading) + " more" : words.back();
  const auto end = words.begin() + static_cast<std::ptrdiff_t>(leading);
  return fmt::format("{} and {}", fmt::join(words.begin(), end, ", "), last);
}

std::string shortened(const std::string& text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && continues_character(text[bytes])) --bytes;
  return text.substr(0, bytes) + "…";
}

std::string sentence(std::string text) {
  if (!text.empty() && !text.ends_with('.')) text += '.';
  return text;
}

}  // namespace matrix::inline core
