#include "package/prune/install_records.hpp"

#include "core/binary/packages/installed.hpp"
#include "core/formats/json.hpp"
#include "core/text/strings.hpp"
#include "package/wheel/wheel_writer.hpp"

namespace matrix::prune {

std::optional<std::string> updated_pip_record(const std::string& name, std::string_view text,
                                              const RecordedChanges& changes) {
  if (!name.ends_with(".dist-info/RECORD")) return std::nullopt;
  const fs::path site = fs::path(name).parent_path().parent_path();
  std::string updated;
  bool differs = false;
  for (const std::string& line : split(text, '\n')) {
    const std::string path = binary::recorded_path(line);
    // A script's path leads out of a folder of packages, and then names no file of the tree.
    const auto change = changes.find((site / path).lexically_normal());
    if (change == changes.end() || change->first == name) {
      updated += line + '\n';
      continue;
    }
    differs = true;
    if (const std::optional<NewContent>& content = change->second) {
      updated += wheel::record_line(path, wheel::as_record_digest(content->sha256), content->bytes);
      if (line.ends_with('\r')) updated.insert(updated.size() - 1, "\r");
    }
  }
  return differs ? std::optional(updated) : std::nullopt;
}

// `sha256` stays that of the package's own file. `conda doctor` compares `sha256_in_prefix`.
std::optional<std::string> updated_conda_record(const std::string& name, std::string_view text,
                                                const RecordedChanges& changes) {
  if (!name.ends_with(".json") || !binary::is_install_record(name) || !contains(name, "conda-meta/"))
    return std::nullopt;
  const fs::path prefix = fs::path(name).parent_path().parent_path();
  Json record = json_or_null(text);
  bool differs = false;
  const auto update = [&](const char* pointer) {
    const Json::json_pointer place(pointer);
    if (!record.is_object() || !record.contains(place) || !record.at(place).is_array()) return;
    Json kept = Json::array();
    for (Json& entry : record.at(place)) {
      const Json path = entry.is_object() ? entry.value("_path", Json()) : entry;
      const auto change = path.is_string() ? changes.find(prefix / path.get<std::string>()) : changes.end();
      if (change != changes.end()) {
        differs = true;
        const std::optional<NewContent>& content = change->second;
        if (!content) continue;
        if (entry.is_object())
          entry.update({{"sha256_in_prefix", content->sha256}, {"size_in_bytes", content->bytes}});
      }
      kept.push_back(std::move(entry));
    }
    record.at(place) = std::move(kept);
  };
  update("/files");
  update("/paths_data/paths");
  return differs ? std::optional(json_text(record)) : std::nullopt;
}

bool is_dpkg_record(const std::string& name) {
  return name.starts_with("var/lib/dpkg/info/") && name.ends_with(".md5sums");
}

// A file that is gone keeps its line, so that `dpkg --verify` says that it is missing.
std::optional<std::string> updated_dpkg_record(const std::string& name, std::string_view text,
                                               const RecordedChanges& changes) {
  if (!is_dpkg_record(name)) return std::nullopt;
  constexpr size_t digits = 32;
  std::string updated;
  bool differs = false;
  for (std::string& line : split(text, '\n')) {
    const std::string path = line.substr(std::min(line.size(), digits + 2));
    // Where /lib is a link to /usr/lib, the record may name either.
    const auto change = changes.find(changes.contains(path) ? path : "usr/" + path);
    if (const auto content = change != changes.end() ? change->second : std::nullopt) {
      line.replace(0, digits, content->md5());
      differs = true;
    }
    updated += line + '\n';
  }
  return differs ? std::optional(updated) : std::nullopt;
}

}  // namespace matrix::prune
