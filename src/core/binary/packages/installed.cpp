#include "core/binary/packages/installed.hpp"

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

enum class InstallRecord { none, pip_files, pip_metadata, conda, dpkg };

InstallRecord record_kind(const std::string& path) {
  if (path.ends_with(".dist-info/RECORD")) return InstallRecord::pip_files;
  if (path.ends_with(".dist-info/METADATA")) return InstallRecord::pip_metadata;
  if (path.ends_with(".json") && fs::path(path).parent_path().filename() == "conda-meta")
    return InstallRecord::conda;
  return path.ends_with(".list") && path.starts_with("var/lib/dpkg/info/") ? InstallRecord::dpkg
                                                                           : InstallRecord::none;
}

// The name at the start of a requirement, as PEP 503 compares it.
std::string distribution_name(std::string_view text) {
  text = trim(text);
  return plain_word(replace_all(text.substr(0, text.find_first_of(" ;([<>=!~@")), ".", "-"));
}

void read_metadata(const std::string& text, const std::string& owner, InstalledPackages& installed) {
  const std::string lines = replace_all(text, "\r", "");
  for (const auto& line : split(std::string_view(lines).substr(0, lines.find("\n\n")), '\n')) {
    const std::string_view value = std::string_view(line).substr(line.find(':') + 1);
    if (line.starts_with("Name:")) installed.present[distribution_name(value)] = owner;
    if (line.starts_with("Requires-Dist:")) installed.required[owner].insert(distribution_name(value));
  }
}

// A line is CSV: path, hash, size. Only the path can need quotes.
std::string recorded_path(const std::string& line) {
  if (!line.starts_with('"')) return line.substr(0, line.find(','));
  return replace_all(line.substr(1, line.rfind('"') - 1), "\"\"", "\"");
}

}  // namespace

bool is_install_record(const std::string& path) {
  return record_kind(path) != InstallRecord::none;
}

void add_install_records(const FileTree& tree, const std::string& prefix, InstalledPackages& installed) {
  for (const auto& [name, node] : tree) {
    if (!node.content || node.content->text.empty()) continue;
    const std::string& text = node.content->text;
    const fs::path folder = fs::path(name).parent_path();
    const auto own = [&](const fs::path& file, const std::string& owner) {
      installed.owners[prefix + tree_path(file)] = owner;
    };
    const std::string distribution = replace_all(folder.stem().string(), "-", " ");
    const InstallRecord kind = record_kind(name);
    if (kind == InstallRecord::pip_metadata) {
      read_metadata(text, distribution, installed);
    } else if (kind == InstallRecord::pip_files) {
      for (const auto& line : split(text, '\n'))
        own(folder.parent_path() / recorded_path(line), distribution);
    } else if (kind == InstallRecord::dpkg) {
      const std::string owner = fs::path(name).stem();
      for (const auto& line : split(text, '\n')) {
        // Where /lib is a link to /usr/lib, the list still has the old path.
        own(tree.contains(tree_path(line)) ? line : "usr" + line, owner.substr(0, owner.find(':')));
      }
    } else if (kind == InstallRecord::conda) {
      const Json record = json_or_null(text);
      for (const Json& file : record.contains("files") ? record.at("files") : Json::array()) {
        if (file.is_string()) own(folder.parent_path() / file.get<std::string>(), fs::path(name).stem());
      }
    }
  }
}

}  // namespace matrix::binary
