// YAML as users write it. Every scalar stays text until asked for (9.10 is not 9.1), and every node knows its
// place, so that any mistake can be shown with file, line and a caret.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/system/error.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::inline core {

struct YamlField;

class YamlNode {
 public:
  struct Data;
  explicit YamlNode(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  bool is_null() const;
  bool is_scalar() const;
  bool is_list() const;
  bool is_map() const;

  // Each of these fails, at this node, if the node is of another kind.
  const std::string& text() const;
  int64_t integer() const;
  double number() const;
  bool boolean() const;
  // A scalar or a mapping stands for a list of one, and null for an empty list.
  std::vector<YamlNode> items() const;
  std::vector<std::string> texts() const;
  // In the file's order, with merge keys applied. Null stands for an empty mapping.
  const std::vector<YamlField>& fields() const;

  // Keys match as same_word() does. A key whose value is null counts as absent.
  std::optional<YamlNode> find(std::string_view key) const;
  YamlNode at(std::string_view key) const;
  // Fails on any other key, with the nearest spelling.
  void allow_keys(const std::vector<std::string>& keys) const;

  // Applies a parser such as parse_bytes to the text, and places its InputError at this node.
  template <typename Parser>
  auto parse(Parser parser) const {
    const std::string& typed = text();
    try {
      return parser(typed);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }
  template <NamedEnum E>
  E choice() const {
    return parse(parse_enum<E>);
  }

  [[noreturn]] void fail(std::string_view message) const;

 private:
  std::shared_ptr<const Data> data_;
};

struct YamlField {
  YamlNode key;
  YamlNode value;
};

// Refuses repeated keys, and more than 16 MB, 64 levels, or 2 million nodes once aliases are expanded.
YamlNode parse_yaml(const std::string& text, const std::string& file_name);
YamlNode read_yaml(const std::filesystem::path& file);

}  // namespace matrix::inline core
