#pragma once

#include "core/formats/yaml.hpp"

namespace matrix::package {

// One table of a TOML file, such as "tool.matrix", for the readers that take YAML. Nothing if it is absent.
std::optional<YamlNode> read_toml_table(const std::filesystem::path& file, std::string_view table);

}  // namespace matrix::package
