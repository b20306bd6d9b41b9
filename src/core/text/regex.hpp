// Regular expressions in ECMAScript's syntax. <regex> takes seconds to compile, so only regex.cpp includes
// it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

// Matching recurses for each character that a repeat takes, so callers limit what users give.
class Regex {
 public:
  // The whole match, and then each group; empty where a group took no part.
  using Groups = std::vector<std::string>;

  explicit Regex(const char* pattern);

  // Of the whole text.
  std::optional<Groups> match(const std::string& text) const;
  std::vector<Groups> find_all(const std::string& text) const;
  // "$1" in `format` stands for the first group.
  std::string replace_all(const std::string& text, const char* format) const;
  std::string replace_all(const std::string& text,
                          const std::function<std::string(const Groups&)>& replacement) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace matrix::inline core
