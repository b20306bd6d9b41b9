#include "package/limits/toml.hpp"

#include <map>
#include <sstream>

#include <toml++/toml.h>

#include "core/formats/json.hpp"
#include "core/text/text_file.hpp"

namespace matrix::package {
namespace {

// Writes YAML's flow style with each value on the line that it came from, so that errors name that line.
class FlowWriter {
 public:
  void write(const toml::node& node) {
    go_to(node);
    if (const toml::table* const table = node.as_table()) {
      std::multimap<toml::source_position, std::pair<std::string, const toml::node*>> fields;
      for (const auto& [key, value] : *table)
        fields.insert({value.source().begin, {std::string(key.str()), &value}});
      text_ += '{';
      for (const auto& [place, field] : fields) {
        go_to(*field.second);
        add_string(field.first);
        text_ += ": ";
        write(*field.second);
        text_ += ", ";
      }
      text_ += '}';
    } else if (const toml::array* const array = node.as_array()) {
      text_ += '[';
      for (const toml::node& item : *array) {
        write(item);
        text_ += ", ";
      }
      text_ += ']';
    } else if (node.is_string()) {
      add_string(node.value_or(std::string()));
    } else if (node.is_floating_point()) {
      text_ += fmt::format("{:#}", node.value_or(0.0));
    } else {
      add_string((std::ostringstream() << toml::node_view(node)).str());
    }
  }

  const std::string& text() const { return text_; }

 private:
  void go_to(const toml::node& node) {
    for (; line_ < node.source().begin.line; ++line_) text_ += "\n ";
  }
  void add_string(const std::string& value) { json_detail::append_scalar(text_, std::string_view(value)); }

  std::string text_;
  toml::source_index line_ = 1;
};

}  // namespace

std::optional<YamlNode> read_toml_table(const std::filesystem::path& file, std::string_view table) {
  try {
    const toml::table root = toml::parse(read_text(file));
    const toml::node* const found = root.at_path(table).node();
    if (found == nullptr) return std::nullopt;
    FlowWriter writer;
    writer.write(*found);
    return parse_yaml(writer.text(), file);
  } catch (const toml::parse_error& error) {
    throw InputError("{}:{}: {}", file.string(), error.source().begin.line, error.description());
  }
}

}  // namespace matrix::package
