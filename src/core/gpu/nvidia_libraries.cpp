#include "core/gpu/nvidia_libraries.hpp"

#include "core/formats/yaml.hpp"
#include "core/gpu/arch.hpp"
#include "core/gpu/library_name.hpp"
#include "core/gpu/link_mode.hpp"
#include "core/system/assets.hpp"
#include "core/text/version.hpp"

namespace matrix::inline core {
namespace {

constexpr const char* library_file = "data/libraries.yaml";

std::vector<std::string> list_under(const YamlNode& node, std::string_view key) {
  const auto list = node.find(key);
  return list ? list->texts() : std::vector<std::string>();
}

std::string text_under(const YamlNode& node, std::string_view key) {
  const auto text = node.find(key);
  return text ? text->text() : "";
}

bool flag_under(const YamlNode& node, std::string_view key) {
  const auto flag = node.find(key);
  return flag && flag->boolean();
}

VersionReading read_version_reading(const YamlNode& node) {
  node.allow_keys({"functions", "majors", "wide_from"});
  const auto majors = node.at("majors").items();
  if (majors.size() != 2) node.at("majors").fail("give the oldest and the newest");
  const auto number = [](const YamlNode& each) { return static_cast<uint32_t>(each.integer()); };
  return {node.at("functions").texts(), {number(majors[0]), number(majors[1])}, number(node.at("wide_from"))};
}

LibraryLink read_library_link(const YamlNode& node) {
  node.allow_keys({"cmake", "needs", "flags", "toolkit_archives", "relink"});
  LibraryLink link{.cmake = node.at("cmake").texts(),
                   .needs = list_under(node, "needs"),
                   .toolkit_archives = list_under(node, "toolkit_archives"),
                   .relink = flag_under(node, "relink")};
  if (const auto flags = node.find("flags")) {
    for (const auto& [flag, versions] : flags->fields()) link.flags[flag.text()] = versions.text();
  }
  return link;
}

PackageGroup read_package_group(const YamlNode& node) {
  node.allow_keys({"names", "role", "required", "programs"});
  const auto role = node.find("role");
  return {node.at("names").texts(), role ? role->choice<PackageRole>() : PackageRole::base,
          flag_under(node, "required"), flag_under(node, "programs")};
}

NvidiaLibrary read_library_row(const YamlField& row, const YamlNode& rows) {
  const YamlNode& node = row.value;
  node.allow_keys({"title",    "component",    "licence",    "open_source",  "prefix",
                   "kernels",  "version",      "oldest_gpu", "headers",      "shared",
                   "parts",    "opened",       "separate",   "drop",         "subsets",
                   "archives", "sole_archive", "link",       "in_manifests", "packages"});
  NvidiaLibrary library{.name = row.key.text(),
                        .title = node.at("title").text(),
                        .licence = text_under(node, "licence"),
                        .open_source = flag_under(node, "open_source"),
                        .prefix = text_under(node, "prefix"),
                        .kernels = list_under(node, "kernels"),
                        .headers = list_under(node, "headers"),
                        .shared = list_under(node, "shared"),
                        .parts = list_under(node, "parts"),
                        .opened = flag_under(node, "opened"),
                        .separate = flag_under(node, "separate"),
                        .drop = list_under(node, "drop"),
                        .archives = list_under(node, "archives"),
                        .sole_archive = text_under(node, "sole_archive"),
                        .in_manifests = text_under(node, "in_manifests")};
  if (const auto component = node.find("component")) library.component = component->text();
  if (library.licence.empty()) library.licence = rows.at(library.component).at("licence").text();
  if (const auto version = node.find("version")) library.version = read_version_reading(*version);
  if (const auto oldest = node.find("oldest_gpu")) {
    for (const auto& [gpu, versions] : oldest->fields()) library.oldest_gpu[gpu.text()] = versions.text();
  }
  if (const auto subsets = node.find("subsets")) {
    for (const auto& [title, parts] : subsets->fields()) library.subsets[title.text()] = parts.texts();
  }
  if (const auto link = node.find("link")) {
    library.link = read_library_link(*link);
    if (library.shared.empty() || library.archives.empty() || library.link->cmake.empty())
      link->fail("a library with a link mode needs 'shared', 'archives' and a CMake target");
  }
  if (const auto packages = node.find("packages")) {
    packages->allow_keys({"apt", "conda", "pip", "nvidia"});
    for (const auto& [registry, groups] : packages->fields()) {
      for (const auto& group : groups.items())
        library.packages[registry.text()].push_back(read_package_group(group));
    }
  }
  return library;
}

LibraryTable read_library_table() {
  const YamlNode root = read_yaml(asset(library_file));
  LibraryTable table{root.at("layout").text(),
                     {},
                     root.at("nvidia_url").text(),
                     list_under(root, "conda_releases"),
                     text_under(root, "pip_release")};
  const YamlNode releases = root.at("debian_releases");
  for (const auto& [name, cuda] : releases.fields())
    table.debian_releases.push_back({name.text(), cuda.is_null() ? "" : cuda.text()});
  const YamlNode rows = root.at("libraries");
  for (const auto& row : rows.fields()) table.libraries.push_back(read_library_row(row, rows));
  return table;
}

bool fits_a_wildcard(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches_glob(pattern, name); });
}

const NvidiaLibrary* first_library(const auto& is_wanted) {
  const auto& libraries = library_table().libraries;
  const auto found = std::ranges::find_if(libraries, is_wanted);
  return found == libraries.end() ? nullptr : &*found;
}

const NvidiaLibrary& required_library(const NvidiaLibrary* library, std::string_view what) {
  if (library == nullptr) throw InputError("{} has no library {}", library_file, what);
  return *library;
}

}  // namespace

bool NvidiaLibrary::has_shared(const std::string& file_name) const {
  const std::string stem = library_stem(file_name);
  return std::ranges::count(shared, stem) > 0 || has_part(stem);
}

bool NvidiaLibrary::has_part(const std::string& stem) const {
  return fits_a_wildcard(parts, stem);
}

bool NvidiaLibrary::has_file(const std::string& file_name) const {
  return contains(file_name, ".so") ? has_shared(file_name) : fits_a_wildcard(archives, file_name);
}

bool NvidiaLibrary::on_request() const {
  return link && !LinkProfile().has(name);
}

int NvidiaLibrary::oldest_sm(const std::string& component_version) const {
  int sm = 0;
  for (const auto& [gpu, versions] : oldest_gpu) {
    if (!component_version.empty() && version_in_range(Version::of(component_version), versions))
      sm = std::max(sm, parse_arch(gpu).sm);
  }
  return sm;
}

const LibraryTable& library_table() {
  static const LibraryTable table = read_library_table();
  return table;
}

const NvidiaLibrary* find_library(const std::string& name) {
  return first_library([&](const NvidiaLibrary& library) { return library.name == name; });
}

const NvidiaLibrary* library_of_shared(const std::string& file_name) {
  return first_library([&](const NvidiaLibrary& library) { return library.has_shared(file_name); });
}

const NvidiaLibrary& library_named(const std::string& name) {
  return required_library(find_library(name), name);
}

std::vector<std::string> linkable_libraries() {
  std::vector<std::string> names;
  for (const auto& library : library_table().libraries) {
    if (library.link) names.push_back(library.name);
  }
  return names;
}

const NvidiaLibrary& relinkable_library() {
  return required_library(
      first_library([](const NvidiaLibrary& library) { return library.link && library.link->relink; }),
      "to relink");
}

std::optional<std::string> name_for_drop(const std::string& soname) {
  const std::string stem = library_stem(soname);
  for (const auto& library : library_table().libraries) {
    for (const auto& pattern : library.drop) {
      if (!matches_glob(pattern, stem)) continue;
      return pattern.ends_with('*') ? stem.substr(pattern.size() - 1) : lower(stem.substr(3));
    }
  }
  return std::nullopt;
}

const NvidiaLibrary& library_of_drop(const std::string& name) {
  const auto with_entry = [](const auto& fits) {
    return first_library([&](const NvidiaLibrary& each) { return std::ranges::any_of(each.drop, fits); });
  };
  const NvidiaLibrary* library =
      with_entry([&](const std::string& stem) { return lower(stem) == "lib" + name; });
  if (library == nullptr) library = with_entry([](const std::string& stem) { return stem.ends_with('*'); });
  return required_library(library, "with sub-libraries");
}

}  // namespace matrix::inline core
