#include "matrix/builder/project/artifacts.hpp"

#include <fcntl.h>

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/elf.hpp"
#include "core/binary/inventory.hpp"
#include "core/formats/package_reader.hpp"
#include "core/system/error.hpp"
#include "matrix/builder/project/project_files.hpp"

namespace matrix::builder {
namespace {

// Links come last and lead only to files, so no entry can lead another out of the folder.
void unpack_artifact(const fs::path& package, const fs::path& folder) {
  const auto place_for = [&](const fs::path& name) {
    const fs::path normal = name.lexically_normal();
    return normal.is_absolute() || normal.empty() || *normal.begin() == ".." ? fs::path() : folder / normal;
  };
  std::map<fs::path, fs::path> links;
  for_each_package_entry(package, [&](PackageEntry& entry) {
    const fs::path place = place_for(entry.name);
    if (place.empty())
      throw InputError("artifacts: {} holds the path {}", package.filename().string(), entry.name);
    fs::create_directories(place.parent_path());
    if (entry.kind != PackageEntry::Kind::file) {
      const bool relative = entry.kind == PackageEntry::Kind::symlink;
      links[place] = place_for(relative ? fs::path(entry.name).parent_path() / entry.link_target
                                        : fs::path(entry.link_target));
      return;
    }
    if (fs::exists(place)) {
      throw InputError("artifacts: {} holds {}, as another package does; name one of them",
                       package.filename().string(), entry.name);
    }
    const FileDescriptor file(place, O_WRONLY | O_CREAT, entry.executable ? 0777 : 0666);
    for (auto block = entry.read_block(); !block.empty(); block = entry.read_block()) file.write_all(block);
  });
  for (auto [place, target] : links) {
    for (size_t hops = 0; hops < links.size() && links.contains(target); ++hops) target = links.at(target);
    if (fs::is_regular_file(target) && !fs::exists(place))
      fs::create_symlink(target.lexically_relative(place.parent_path()), place);
  }
}

// Where the build made a package, one that an earlier build left in the source is not of this cell.
std::vector<fs::path> without_stale_packages(std::vector<fs::path> matches, fs::file_time_type started) {
  const auto is_stale = [&](const fs::path& file) {
    return is_package(file) && fs::last_write_time(file) < started;
  };
  if (std::ranges::any_of(matches, [&](const fs::path& file) { return is_package(file) && !is_stale(file); }))
    std::erase_if(matches, is_stale);
  return matches;
}

}  // namespace

// A shared library ships once, under the name that the loader asks for.
Kept keep_artifacts(const fs::path& work, const std::vector<std::string>& patterns,
                    fs::file_time_type started, const fs::path& entry) {
  const fs::path folder = entry / "artifacts";
  const fs::path unpacked = entry / "unpacked";
  Kept kept;
  std::map<fs::path, std::string> names;
  fs::create_directory(folder);
  fs::create_directory(unpacked);
  for (const auto& match : without_stale_packages(find_matches(work, patterns, "artifacts"), started)) {
    if (fs::is_directory(match)) {
      throw InputError("artifacts: {} is a folder; name the files in it", match.filename().string());
    }
    const fs::path file = fs::canonical(match);
    if (!names.contains(file)) {
      const std::string soname = binary::is_elf_file(file) ? binary::read_dynamic_section(file).soname : "";
      const std::string name = fs::path(soname.empty() ? match : fs::path(soname)).filename();
      if (fs::exists(folder / name))
        throw InputError("artifacts: two different files would ship as {}", name);
      fs::copy_file(file, folder / name);
      kept.artifacts.push_back(names[file] = name);
      if (is_package(name)) unpack_artifact(folder / name, unpacked);
      if (fs::last_write_time(file) < started && is_build_product(file)) kept.prebuilt.push_back(name);
    }
    if (match.filename() != names[file]) kept.aliases[match.filename()] = names[file];
  }
  auto contents = list_files_below(unpacked);
  std::ranges::stable_sort(contents, std::greater(),
                           [](const fs::path& file) { return fs::file_size(file); });
  for (const auto& file : contents) {
    if (binary::is_binary_file(file)) kept.packaged.push_back(file.lexically_relative(unpacked));
  }
  return kept;
}

std::vector<ShippedPath> own_files(const Kept& kept, const fs::path& entry) {
  std::vector<ShippedPath> own;
  auto packaged = kept.packaged;
  for (const auto& name : kept.artifacts) {
    if (is_package(name)) {
      for (const auto& binary : std::exchange(packaged, {}))
        own.push_back({binary, "payload", entry / "unpacked" / binary, true});
    }
    if (std::ranges::count(kept.packaged, name) > 0)
      throw InputError("artifacts: {} is in a package too; name only one of the two", name);
    own.push_back({name, "payload", entry / "artifacts" / name});
  }
  return own;
}

}  // namespace matrix::builder
