#include "package/prune/relocation.hpp"

#include "core/formats/json.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"

namespace matrix::prune {
namespace {

bool fits_in_any_script(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter < 0 ||
         contains("_-+.@", Bytes(&letter, 1));
}

// Those that conda wrote its prefix into. mamba records only that the content differs from the package's.
std::set<std::string> files_with_conda_prefix(const fs::path& folder) {
  std::set<std::string> names;
  const Json::json_pointer paths("/paths_data/paths");
  for (const fs::path& file : list_folder(folder / "conda-meta")) {
    const Json record = json_or_null(file.extension() == ".json" ? read_file(file) : "");
    if (!record.is_object() || !record.contains(paths)) continue;
    for (const Json& entry : record.at(paths)) {
      if (entry.is_object() && entry.value("_path", Json()).is_string() &&
          (entry.contains("prefix_placeholder") ||
           (entry.contains("sha256") &&
            entry.at("sha256") != entry.value("sha256_in_prefix", entry.at("sha256")))))
        names.insert(entry.at("_path").get<std::string>());
    }
  }
  return names;
}

// Not where the path goes on, as /opt/venv does in /opt/venv2, nor where it ends a longer one. An option such
// as -I may come right before it.
std::string with_prefix(Bytes text, const std::string& from, const std::string& to) {
  std::string moved;
  size_t done = 0;
  for (size_t at = text.find(from); at != Bytes::npos; at = text.find(from, at + from.size())) {
    const Bytes before = text.substr(0, at);
    const Bytes after = text.substr(at + from.size());
    const bool starts =
        before.empty() || !fits_in_any_script(before.back()) || before.ends_with('-') ||
        (before.size() > 1 && before[before.size() - 2] == '-' && std::isupper(before.back()) != 0);
    if (!starts || (!after.empty() && fits_in_any_script(after.front()))) continue;
    moved.append(text.substr(done, at - done)).append(to);
    done = at + from.size();
  }
  return moved.append(text.substr(done));
}

}  // namespace

Relocation relocate(const fs::path& folder, const std::vector<TreeFile>& files, const fs::path& prefix) {
  Relocation relocation;
  if (prefix.empty() || (!fs::exists(folder / "pyvenv.cfg") && !fs::is_directory(folder / "conda-meta")))
    return relocation;
  const auto spelling = [](const fs::path& path) {
    return (path.lexically_normal() / "").parent_path().string();
  };
  const std::string to = spelling(prefix);
  std::set<std::string> old_paths = {spelling(fs::absolute(folder)), fs::canonical(folder)};
  if (old_paths.contains(to)) return relocation;
  const std::set<std::string> by_conda = files_with_conda_prefix(folder);
  for (size_t place = 0; place < files.size(); ++place) {
    const auto name = std::ranges::find_if(files[place].names, [&](const std::string& each) {
      return each.starts_with("bin/") || each.ends_with(".pth") || by_conda.contains(each);
    });
    if (name == files[place].names.end()) continue;
    const MappedFile file(folder / *name);
    const Bytes text = file.bytes();
    for (const std::string& from : old_paths) {
      if (text.find('\0') != Bytes::npos) {
        if (by_conda.contains(*name) && contains(text, from)) relocation.unchanged.push_back(*name);
      } else if (std::string moved = with_prefix(text, from, to); moved != text) {
        relocation.texts[place] = std::move(moved);
        break;
      }
    }
  }
  // Linux reads only so much of a script's first line.
  constexpr size_t longest_prefix = 230;
  if (!relocation.texts.empty() &&
      (to.size() > longest_prefix || !std::ranges::all_of(replace_all(to, "/", ""), fits_in_any_script)))
    throw InputError(
        "the environment's scripts cannot hold the path '{}', which is too long or has spaces or quotes; "
        "name another with --out or --prefix",
        to);
  return relocation;
}

}  // namespace matrix::prune
