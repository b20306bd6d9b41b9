#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/formats/yaml.hpp"

namespace matrix::plan {

enum class Component { cuda, cudnn };
constexpr auto enum_names(Component /*unused*/) {
  return std::array{"cuda", "cudnn"};
}

// "CUDA" or "cuDNN".
std::string title_of(Component component);

enum class SourceKind { automatic, apt, conda, pip, nvidia, installed, url, path, image };
constexpr auto enum_names(SourceKind /*unused*/) {
  return std::array{"auto", "apt", "conda", "pip", "nvidia", "installed", "url", "path", "image"};
}

// An input is not available. The message says how to get it.
class Unavailable : public EnvironmentError {
 public:
  using EnvironmentError::EnvironmentError;
};

// Where the user says that a version comes from.
struct SourceSpec {
  SourceKind kind = SourceKind::automatic;
  // URLs, absolute paths, or one image name.
  std::vector<std::string> locations;
  // One for each location, or none.
  std::vector<std::string> checksums;
};

class SourceSpecs {
 public:
  // The matrix's `sources` key. Paths are relative to `base`.
  void read(const YamlNode& node, const std::filesystem::path& base);
  // The flag's form: "cudnn:8.0.5=FILE", or "cudnn=pip" for every version.
  void add_typed(const std::string& typed);
  void set(Component component, const std::string& version, SourceSpec spec);

  // Those that have an entry of their own.
  std::vector<std::string> versions_of(Component component) const;
  // The entry with the longest version that `version` starts with.
  SourceSpec find(Component component, const std::string& version) const;

 private:
  std::map<std::pair<Component, std::string>, SourceSpec> specs_;
};

// "11.8" from "11.8" or "v11.8".
std::string parse_version(std::string_view typed);

}  // namespace matrix::plan
