#include "core/binary/packages/requirement.hpp"

#include <algorithm>
#include <map>

#include <re2/re2.h>

#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::binary {
namespace {

class Marker {
 public:
  Marker(const std::string& text, std::map<std::string, std::string> values)
      : rest_(text), values_(std::move(values)) {}

  bool holds(int depth = 0) {
    bool any = false;
    do {
      bool all = true;
      do {
        all = term(depth) && all;
      } while (take("and"));
      any = any || all;
    } while (take("or"));
    return any;
  }

 private:
  bool take(std::string_view word) {
    const std::string_view text = trim({rest_.data(), rest_.size()});
    if (text.starts_with(word)) rest_ = {text.data() + word.size(), text.size() - word.size()};
    return text.starts_with(word);
  }

  // Empty for a variable that is not known.
  std::optional<std::string> value_of(const std::string& word) const {
    if (word.front() == '"' || word.front() == '\'') return plain_word(word.substr(1, word.size() - 2));
    return values_.contains(word) ? std::optional(plain_word(values_.at(word))) : std::nullopt;
  }

  bool term(int depth) {
    constexpr int most_brackets = 32;
    if (depth < most_brackets && take("(")) {
      const bool inner = holds(depth + 1);
      take(")");
      return inner;
    }
    static const RE2 comparison(
        R"(\s*("[^"]*"|'[^']*'|[\w.]+)\s*([<>=!~]+|not\s+in|in)\s*("[^"]*"|'[^']*'|[\w.]+))");
    std::string left;
    std::string relation;
    std::string right;
    if (!RE2::Consume(&rest_, comparison, &left, &relation, &right)) return true;
    const auto one = value_of(left);
    const auto other = value_of(right);
    if (!one || !other) return true;
    if (relation.ends_with("in")) return contains(*other, *one) == (relation == "in");
    return (*one == *other) == (relation != "!=");
  }

  re2::StringPiece rest_;
  std::map<std::string, std::string> values_;
};

bool meets(Version found, const std::string& relation, const std::string& text) {
  Version wanted = Version::of(text);
  if (text.ends_with(".*")) return found.starts_with(wanted) == (relation != "!=");
  const Version series = wanted.first(std::max<size_t>(wanted.parts.size(), 1) - 1);
  const size_t length = std::max(found.parts.size(), wanted.parts.size());
  found.parts.resize(length);
  wanted.parts.resize(length);
  if (relation == "~=") return found >= wanted && found.starts_with(series);
  if (found == wanted) return relation != "!=" && relation.ends_with('=');
  return relation == "!=" || relation.starts_with(found < wanted ? '<' : '>');
}

}  // namespace

std::string distribution_name(std::string_view text) {
  static const RE2 separators("[-_.]+");
  text = trim(text);
  std::string name = lower(text.substr(0, text.find_first_of(" ;([<>=!~@")));
  RE2::GlobalReplace(&name, separators, "-");
  return name;
}

Requirement parse_requirement(std::string_view text) {
  static const RE2 form(R"((?s)\s*[\w.-]*\s*(?:\[([^\]]*)\])?\s*\(?([^;)]*)\)?\s*;?(.*))");
  Requirement requirement{distribution_name(text)};
  std::string extras;
  RE2::FullMatch({text.data(), text.size()}, form, &extras, &requirement.versions, &requirement.marker);
  for (const std::string& extra : split(extras, ',')) requirement.extras.push_back(plain_word(trim(extra)));
  requirement.versions =
      requirement.versions.starts_with('@') ? "" : replace_all(requirement.versions, " ", "");
  return requirement;
}

bool Requirement::applies(const std::string& system, const std::string& machine,
                          const std::string& extra) const {
  const bool windows = system == "win32";
  return Marker(marker, {{"sys_platform", system},
                         {"platform_system", windows ? "Windows" : "Linux"},
                         {"os_name", windows ? "nt" : "posix"},
                         {"platform_machine", windows && machine == "x86-64" ? "AMD64" : machine},
                         {"extra", extra}})
      .holds();
}

std::vector<std::string> Requirement::marker_extras() const {
  static const RE2 named(R"(extra\s*==\s*["']([^"']*))");
  std::vector<std::string> names;
  re2::StringPiece rest(marker);
  for (std::string extra; RE2::FindAndConsume(&rest, named, &extra);) names.push_back(extra);
  return names;
}

bool Requirement::allows(const std::string& version) const {
  return std::ranges::all_of(split(versions, ','), [&](const std::string& clause) {
    const size_t number = std::min(clause.find_first_not_of("<>=!~"), clause.size());
    return meets(Version::of(version), clause.substr(0, number), clause.substr(number));
  });
}

}  // namespace matrix::binary
