// What yaml_parser.cpp builds and yaml.cpp reads.
#pragma once

#include "core/formats/yaml.hpp"

namespace matrix::inline core {

struct YamlDocument {
  std::string file_name;
  std::string text;

  // Line and column count from 0.
  [[noreturn]] void fail(int line, int column, std::string_view message) const;
};

struct YamlNode::Data {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::shared_ptr<const YamlDocument> document;
  int line = 0;
  int column = 0;
  std::string text;
  std::vector<YamlNode> items;
  std::vector<YamlField> fields;
};

}  // namespace matrix::inline core
