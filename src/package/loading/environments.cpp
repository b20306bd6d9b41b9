#include "package/loading/environments.hpp"

#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::package {
namespace {

// The folders that a file marks as an environment, or as an unpacked conda package.
std::set<fs::path> marked_roots(const binary::Package& package) {
  std::set<fs::path> roots;
  for (const binary::PackageFile& file : package.files) {
    if (!file.name.ends_with(".json") && !file.name.ends_with(".cfg")) continue;
    const fs::path path = file.name;
    if (path.filename() == "pyvenv.cfg") roots.insert(path.parent_path());
    if (path.parent_path().filename() == "conda-meta" || file.name.ends_with("/info/index.json"))
      roots.insert(path.parent_path().parent_path());
  }
  return roots;
}

// The innermost that is marked. Failing that, the outermost whose name tells.
fs::path root_of(const fs::path& file, const std::set<fs::path>& marked, bool in_image) {
  fs::path named;
  for (fs::path folder = file; folder.has_relative_path();) {
    folder = folder.parent_path();
    if (marked.contains(folder)) return folder;
    const std::string name = folder.filename();
    // A wheel in an image is not installed. Beside others in a folder, it may ship with them.
    if (matches_glob("cuda-[0-9]*", name) || (in_image && name.ends_with(".whl")) ||
        (name == "site-packages" && *folder.begin() != "usr"))
      named = folder;
  }
  return named;
}

}  // namespace

std::vector<Environment> environments_of(const binary::Package& package) {
  const std::set<fs::path> marked = marked_roots(package);
  std::vector<fs::path> roots(package.binaries.size());
  for (const binary::PackageFile& file : package.files) {
    if (file.binary) roots[*file.binary] = root_of(file.name, marked, !package.layers.empty());
  }
  std::map<fs::path, Environment> by_root;
  for (size_t index = 0; index < roots.size(); ++index)
    by_root[roots[index]].emplace_back(package.binaries[index]);
  std::vector<Environment> environments;
  for (auto& [root, environment] : by_root) environments.push_back(std::move(environment));
  return environments;
}

}  // namespace matrix::package
