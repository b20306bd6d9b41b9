#include "matrix/plan/source_spec.hpp"

#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/text/version.hpp"

namespace matrix::plan {
namespace {

// One word stands for a registry, a URL or a path.
SourceSpec parse_short_spec(const std::string& typed, const fs::path& base) {
  if (contains(typed, "://")) return {SourceKind::url, {typed}};
  const fs::path path = user_path(typed, base);
  if (typed.find_first_of("/.~") != std::string::npos) return {SourceKind::path, {path}};
  const auto kind = parse_enum<SourceKind>(typed);
  if (kind >= SourceKind::url) throw InputError("'{0}' needs a value, as in {{{0}: …}}", typed);
  return {kind};
}

std::string parse_checksum(const std::string& typed) {
  std::string digits = replace_all(lower(trim(typed)), "sha256:", "");
  if (digits.size() != 64 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw InputError("a SHA-256 checksum has 64 hexadecimal digits");
  }
  return digits;
}

SourceSpec read_spec(const YamlNode& node, const fs::path& base) {
  if (!node.is_map())
    return node.parse([&](const std::string& typed) { return parse_short_spec(typed, base); });
  node.allow_keys({"path", "url", "image", "sha256"});
  SourceSpec spec;
  for (const auto kind : {SourceKind::path, SourceKind::url, SourceKind::image}) {
    const auto value = node.find(name_of(kind));
    if (!value) continue;
    if (!spec.locations.empty()) value->fail("give only one of 'path', 'url' and 'image'");
    spec.kind = kind;
    for (const auto& location : kind == SourceKind::image ? std::vector{value->text()} : value->texts()) {
      spec.locations.push_back(kind == SourceKind::path ? user_path(location, base).string() : location);
    }
  }
  if (spec.locations.empty()) node.fail("give one of 'path', 'url' and 'image'");
  if (const auto checksums = node.find("sha256")) {
    if (spec.kind == SourceKind::image) checksums->fail("pin an image in its name, as NAME@sha256:DIGEST");
    for (const auto& item : checksums->items()) spec.checksums.push_back(item.parse(parse_checksum));
    if (spec.checksums.size() != spec.locations.size()) checksums->fail("give one checksum for each file");
  }
  return spec;
}

}  // namespace

std::string title_of(Component component) {
  return library_named(name_of(component)).title;
}

std::string parse_version(std::string_view typed) {
  std::string version = lower(trim(typed));
  if (version.starts_with('v')) version.erase(0, 1);
  if (version.empty() || Version::of(version).text() != version) {
    throw InputError("'{}' is not a version such as 11.8{}", typed,
                     contains(typed, ",") ? "; write a list as [11.2, 11.8]" : "");
  }
  return version;
}

void SourceSpecs::read(const YamlNode& node, const fs::path& base) {
  node.allow_keys(names_of<Component>());
  for (const auto& [key, value] : node.fields()) {
    const auto component = key.choice<Component>();
    const bool by_version =
        value.is_map() && !value.find("path") && !value.find("url") && !value.find("image");
    if (!by_version) {
      if (!value.is_null()) set(component, "", read_spec(value, base));
      continue;
    }
    for (const auto& [version, spec] : value.fields()) {
      set(component, version.parse(parse_version), read_spec(spec, base));
    }
  }
}

void SourceSpecs::add_typed(const std::string& typed) {
  const size_t equals = typed.find('=');
  const auto target = split(typed.substr(0, equals), ':');
  if (equals == std::string::npos || target.empty() || target.size() > 2) {
    throw InputError("'{}' is not a source such as cudnn:8.0.5=FILE or cudnn=pip", typed);
  }
  set(parse_enum<Component>(target[0]), target.size() == 2 ? parse_version(target[1]) : "",
      parse_short_spec(typed.substr(equals + 1), fs::current_path()));
}

void SourceSpecs::set(Component component, const std::string& version, SourceSpec spec) {
  specs_[{component, version}] = std::move(spec);
}

std::vector<std::string> SourceSpecs::versions_of(Component component) const {
  std::vector<std::string> versions;
  for (const auto& [key, spec] : specs_) {
    if (key.first == component && !key.second.empty()) versions.push_back(key.second);
  }
  return versions;
}

SourceSpec SourceSpecs::find(Component component, const std::string& version) const {
  const Version whole = Version::of(version);
  for (size_t parts = whole.parts.size() + 1; parts-- > 0;) {
    const auto found = specs_.find({component, whole.first(parts).text()});
    if (found != specs_.end()) return found->second;
  }
  return {};
}

}  // namespace matrix::plan
