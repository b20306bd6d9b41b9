#include "core/text/regex.hpp"

#include <regex>

namespace matrix::inline core {

struct Regex::Compiled : std::regex {
  using std::regex::regex;
};

Regex::Regex(const char* pattern) : compiled_(std::make_shared<Compiled>(pattern)) {}

std::optional<Regex::Groups> Regex::match(const std::string& text) const {
  std::smatch found;
  if (!std::regex_match(text, found, *compiled_)) return std::nullopt;
  return Groups(found.begin(), found.end());
}

std::vector<Regex::Groups> Regex::find_all(const std::string& text) const {
  std::vector<Groups> all;
  for (std::sregex_iterator found(text.begin(), text.end(), *compiled_), end; found != end; ++found)
    all.emplace_back(found->begin(), found->end());
  return all;
}

std::string Regex::replace_all(const std::string& text, const char* format) const {
  return std::regex_replace(text, *compiled_, format);
}

std::string Regex::replace_all(const std::string& text,
                               const std::function<std::string(const Groups&)>& replacement) const {
  std::string result;
  auto done = text.begin();
  for (std::sregex_iterator found(text.begin(), text.end(), *compiled_), end; found != end; ++found) {
    result.append(done, (*found)[0].first).append(replacement(Groups(found->begin(), found->end())));
    done = (*found)[0].second;
  }
  return result.append(done, text.end());
}

}  // namespace matrix::inline core
