// Builds YamlNodes from yaml-cpp's events. yaml-cpp's own tree would accept repeated keys and unbounded
// aliases, and does not apply merge keys.
#include <map>
#include <set>
#include <sstream>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "core/formats/yaml_data.hpp"
#include "core/system/files.hpp"
#include "core/text/text_file.hpp"

namespace matrix::inline core {
namespace {

constexpr size_t max_bytes = 16'000'000;
constexpr size_t max_depth = 64;
constexpr size_t max_expanded_nodes = 2'000'000;

using Data = YamlNode::Data;

std::vector<YamlField> pair_up(const std::vector<YamlNode>& keys_and_values) {
  std::vector<YamlField> fields;
  std::vector<YamlNode> merged;
  std::set<std::string> seen;
  const auto first_use = [&](const YamlNode& key) { return seen.insert(plain_word(key.text())).second; };
  for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
    const YamlField field{keys_and_values[i], keys_and_values[i + 1]};
    if (field.key.text() == "<<") {
      for (const auto& source : field.value.items()) merged.push_back(source);
    } else if (first_use(field.key)) {
      fields.push_back(field);
    } else {
      field.key.fail(fmt::format("the key '{}' is repeated", field.key.text()));
    }
  }
  for (const auto& source : merged) {
    for (const auto& field : source.fields()) {
      if (first_use(field.key)) fields.push_back(field);
    }
  }
  return fields;
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::shared_ptr<const YamlDocument> document)
      : document_(std::move(document)), root_(make(Data::Kind::null, YAML::Mark())) {}

  const YamlNode& root() const { return root_; }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(YamlNode(make(Data::Kind::null, mark)), anchor, 1);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(mark, "this alias refers to the value that contains it");
    count(mark, found->second.second);
    add(found->second.first, YAML::NullAnchor, 0);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    const auto data = make(Data::Kind::scalar, mark);
    data->text = value;
    add(YamlNode(data), anchor, 1);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Data::Kind::list, mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Data::Kind::map, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct OpenNode {
    std::shared_ptr<Data> data;
    YAML::anchor_t anchor;
    size_t nodes_before;
  };

  [[noreturn]] void fail(const YAML::Mark& mark, std::string_view message) const {
    document_->fail(mark.line, mark.column, message);
  }

  void count(const YAML::Mark& mark, size_t nodes) {
    expanded_nodes_ += nodes;
    if (expanded_nodes_ > max_expanded_nodes) fail(mark, "the file expands to more than 2 million values");
  }

  std::shared_ptr<Data> make(Data::Kind kind, const YAML::Mark& mark) {
    count(mark, 1);
    return std::make_shared<Data>(Data{kind, document_, mark.line, mark.column});
  }

  void open(Data::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    if (open_.size() == max_depth) fail(mark, "values are nested more than 64 deep");
    const size_t nodes_before = expanded_nodes_;
    open_.push_back({make(kind, mark), anchor, nodes_before});
  }

  void close() {
    const OpenNode node = open_.back();
    open_.pop_back();
    if (node.data->kind == Data::Kind::map) node.data->fields = pair_up(std::exchange(node.data->items, {}));
    add(YamlNode(node.data), node.anchor, expanded_nodes_ - node.nodes_before);
  }

  void add(const YamlNode& node, YAML::anchor_t anchor, size_t nodes) {
    if (anchor != YAML::NullAnchor) anchors_.insert_or_assign(anchor, std::pair(node, nodes));
    if (!open_.empty()) {
      open_.back().data->items.push_back(node);
    } else if (root_.is_null()) {
      root_ = node;
    } else if (!node.is_null()) {
      node.fail("a second YAML document starts here; a file holds one");
    }
  }

  std::shared_ptr<const YamlDocument> document_;
  size_t expanded_nodes_ = 0;
  YamlNode root_;
  std::vector<OpenNode> open_;
  std::map<YAML::anchor_t, std::pair<YamlNode, size_t>> anchors_;
};

// yaml-cpp reads a tab in the indentation as part of a key, or blames another line.
void refuse_tab_indentation(const YamlDocument& document) {
  std::istringstream lines(document.text);
  int number = 0;
  for (std::string line; std::getline(lines, line); ++number) {
    const size_t content = line.find_first_not_of(" \t");
    if (line.starts_with('\t') && content != std::string::npos && line[content] != '#') {
      document.fail(number, 0, "YAML is indented with spaces, not tabs");
    }
  }
}

// Text that is copied from a web page has them, and the parser trips on that line or the next.
void point_at_no_break_space(const YamlDocument& document, int failed_line) {
  std::istringstream lines(document.text);
  int number = 0;
  for (std::string line; number <= failed_line && std::getline(lines, line); ++number) {
    const size_t column = line.find("\u00A0");
    if (column != std::string::npos && number + 1 >= failed_line)
      document.fail(number, static_cast<int>(column),
                    "not valid YAML: this is a no-break space; type a plain one");
  }
}

}  // namespace

YamlNode parse_yaml(const std::string& text, const std::string& file_name) {
  if (text.size() > max_bytes) throw InputError("{}: larger than the limit of 16 MB for YAML", file_name);
  const auto document =
      std::make_shared<const YamlDocument>(YamlDocument{file_name, decode_text(text, file_name)});
  if (document->text.find('\0') != std::string::npos) throw InputError("{}: not a text file", file_name);
  refuse_tab_indentation(*document);
  TreeBuilder builder(document);
  std::istringstream stream(document->text);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    point_at_no_break_space(*document, error.mark.line);
    document->fail(error.mark.line, error.mark.column, "not valid YAML: " + error.msg);
  }
  return builder.root();
}

YamlNode read_yaml(const fs::path& file) {
  return parse_yaml(read_file(file, max_bytes + 1), file.string());
}

}  // namespace matrix::inline core
