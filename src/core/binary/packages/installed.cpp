#include "core/binary/packages/installed.hpp"

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::binary {
namespace {

enum class InstallRecord { none, pip_files, pip_metadata, gpus, conda, dpkg };

InstallRecord record_kind(const std::string& path) {
  if (path.ends_with(".dist-info/RECORD")) return InstallRecord::pip_files;
  if (path.ends_with(".dist-info/METADATA")) return InstallRecord::pip_metadata;
  if (path.ends_with(".dist-info/" + std::string(gpu_record_file))) return InstallRecord::gpus;
  if (path.ends_with(".json") && fs::path(path).parent_path().filename() == "conda-meta")
    return InstallRecord::conda;
  return path.ends_with(".list") && path.starts_with("var/lib/dpkg/info/") ? InstallRecord::dpkg
                                                                           : InstallRecord::none;
}

void read_metadata(const std::string& text, const std::string& owner, InstalledPackages& installed) {
  for (const auto& name : metadata_field(text, "Name")) installed.present[distribution_name(name)] = owner;
  for (const auto& line : metadata_field(text, "Requires-Dist"))
    installed.required[owner].push_back(parse_requirement(line));
  installed.licences[owner] = licence_in(text);
}

}  // namespace

std::vector<std::string> metadata_field(std::string_view metadata, std::string_view name) {
  const std::string start = lower(name) + ':';
  std::vector<std::string> values;
  for (const auto& line :
       split(metadata.substr(0, std::min(metadata.find("\n\n"), metadata.find("\n\r\n"))), '\n')) {
    if (lower(line.substr(0, start.size())) == start) values.emplace_back(trim(line.substr(start.size())));
  }
  return values;
}

std::string licence_in(std::string_view metadata) {
  return joined(
      {joined(metadata_field(metadata, "License-Expression")), joined(metadata_field(metadata, "License"))});
}

// A line is CSV: path, hash, size. Only the path can need quotes.
std::string recorded_path(const std::string& line) {
  if (!line.starts_with('"')) return line.substr(0, line.find(','));
  return replace_all(line.substr(1, line.rfind('"') - 1), "\"\"", "\"");
}

bool is_install_record(const std::string& path) {
  return record_kind(path) != InstallRecord::none;
}

void add_install_records(const FileTree& tree, const std::string& prefix, const std::string& place,
                         InstalledPackages& installed) {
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
    } else if (kind == InstallRecord::gpus) {
      installed.gpu_records[distribution] = text;
    } else if (kind == InstallRecord::pip_files) {
      for (const auto& line : split(text, '\n')) {
        const std::string file = tree_path(folder.parent_path() / recorded_path(line));
        installed.owners[prefix + file] = distribution;
        const size_t hash = line.rfind(',', line.rfind(',') - 1);
        if (hash != std::string::npos && !file.ends_with(".pyc"))
          installed.claims[place + file].push_back({distribution, std::string(trim(line.substr(hash + 1)))});
      }
    } else if (kind == InstallRecord::dpkg) {
      const std::string owner = fs::path(name).stem();
      for (const auto& line : split(text, '\n')) {
        // Where /lib is a link to /usr/lib, the list still has the old path.
        own(tree.contains(tree_path(line)) ? line : "usr" + line, owner.substr(0, owner.find(':')));
      }
    } else if (kind == InstallRecord::conda) {
      const Json record = json_or_null(text);
      if (record.contains("license") && record.at("license").is_string())
        installed.licences[fs::path(name).stem()] = record.at("license").get<std::string>();
      for (const Json& file : record.contains("files") ? record.at("files") : Json::array()) {
        if (file.is_string()) own(folder.parent_path() / file.get<std::string>(), fs::path(name).stem());
      }
    }
  }
}

}  // namespace matrix::binary
