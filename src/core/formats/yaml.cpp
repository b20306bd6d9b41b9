#include "core/formats/yaml.hpp"

#include <charconv>
#include <cmath>

#include "core/formats/yaml_data.hpp"

namespace matrix::inline core {
namespace {

using Kind = YamlNode::Data::Kind;

template <typename Number>
std::optional<Number> to_number(std::string_view typed) {
  std::string digits = replace_all(trim(typed), "_", "");
  if (digits.starts_with('+')) digits.erase(0, 1);
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

// One for each character.
std::string blanks_under(std::string_view text) {
  std::string blanks;
  for (const char byte : text) {
    if (!continues_character(byte)) blanks += byte == '\t' ? '\t' : ' ';
  }
  return blanks;
}

}  // namespace

void YamlDocument::fail(int line, int column, std::string_view message) const {
  std::string_view source = text;
  for (int skipped = 0; skipped < line; ++skipped) {
    source.remove_prefix(std::min(source.find('\n'), source.size() - 1) + 1);
  }
  source = source.substr(0, source.find('\n'));
  const std::string before(source.substr(0, static_cast<size_t>(std::max(column, 0))));
  // Before the line is cut down: half a URL no longer shows where its password is.
  const std::string shown = without_credentials(std::string(source));
  constexpr size_t context = 100;
  const size_t caret = std::min(without_credentials(before).size(), shown.size());
  const size_t first = caret > context ? caret - context : 0;
  throw InputError("{}:{}:{}: {}\n  {}\n  {}^", file_name, line + 1, blanks_under(before).size() + 1, message,
                   shown.substr(first, 2 * context), blanks_under(shown.substr(first, caret - first)));
}

bool YamlNode::is_null() const {
  return data_->kind == Kind::null;
}

bool YamlNode::is_scalar() const {
  return data_->kind == Kind::scalar;
}

bool YamlNode::is_list() const {
  return data_->kind == Kind::list;
}

bool YamlNode::is_map() const {
  return data_->kind == Kind::map;
}

const std::string& YamlNode::text() const {
  if (is_null()) fail("a value is missing here");
  if (!is_scalar())
    fail(is_list() ? "expected one value, found a list" : "expected one value, found a mapping");
  return data_->text;
}

int64_t YamlNode::integer() const {
  const auto number = to_number<int64_t>(text());
  if (!number) fail(fmt::format("expected a whole number, found '{}'", text()));
  return *number;
}

double YamlNode::number() const {
  const auto number = to_number<double>(text());
  if (!number || !std::isfinite(*number)) fail(fmt::format("expected a number, found '{}'", text()));
  return *number;
}

bool YamlNode::boolean() const {
  const std::string word = lower(text());
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail(fmt::format("expected true or false, found '{}'", text()));
}

std::vector<YamlNode> YamlNode::items() const {
  return is_list() || is_null() ? data_->items : std::vector{*this};
}

std::vector<std::string> YamlNode::texts() const {
  std::vector<std::string> texts;
  for (const auto& item : items()) texts.push_back(item.text());
  return texts;
}

const std::vector<YamlField>& YamlNode::fields() const {
  if (!is_map() && !is_null()) fail("expected a mapping, written as 'key: value'");
  return data_->fields;
}

std::optional<YamlNode> YamlNode::find(std::string_view key) const {
  for (const auto& field : fields()) {
    if (same_word(field.key.text(), key) && !field.value.is_null()) return field.value;
  }
  return std::nullopt;
}

YamlNode YamlNode::at(std::string_view key) const {
  const auto value = find(key);
  if (!value) fail(fmt::format("'{}' is missing", key));
  return *value;
}

void YamlNode::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& field : fields()) {
    const std::string& typed = field.key.text();
    if (std::ranges::none_of(keys, [&](const std::string& key) { return same_word(key, typed); })) {
      field.key.fail(fmt::format("unknown key '{}'; {}", typed, spelling_hint(typed, keys)));
    }
  }
}

void YamlNode::fail(std::string_view message) const {
  data_->document->fail(data_->line, data_->column, message);
}

}  // namespace matrix::inline core
