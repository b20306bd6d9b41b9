#include "ci/bundle/bundle.hpp"

#include <set>

#include <unistd.h>

#include "core/formats/json.hpp"
#include "core/system/files.hpp"
#include "core/system/hash.hpp"
#include "core/system/parallel.hpp"
#include "core/text/text_file.hpp"
#include "core/text/version.hpp"

namespace matrix::ci {
namespace {

void require_inside(const fs::path& name) {
  if (name.empty() || name.is_absolute() || std::ranges::count(name, fs::path("..")) > 0)
    throw InputError("the path '{}' leads out of the bundle", name.string());
}

void check_entries(const std::vector<BundleEntry>& entries, size_t files) {
  for (const BundleEntry& entry : entries) {
    require_inside(entry.name);
    if (entry.file >= files)
      throw InputError("'{}' is file {}, and there are {}", entry.name, entry.file, files);
  }
}

BundleManifest read_manifest(const fs::path& folder) {
  const fs::path file = folder / manifest_name;
  if (!fs::is_regular_file(file)) {
    throw InputError("{} is not a bundle: {}", folder.string(),
                     fs::is_regular_file(folder) ? "a bundle is a folder, so unpack it first"
                                                 : "it has no bundle.json; 'matrix bundle' makes one");
  }
  auto manifest = parse_json_file<BundleManifest>(
      read_text(file), file.string(),
      {"a bundle", bundle_format, "cells", "run the bundle's own bin/matrix"});
  try {
    for (const StoredFile& stored : manifest.files) require_inside(stored.path);
    for (const BundledCell& cell : manifest.cells) {
      check_entries(cell.libraries, manifest.files.size());
      check_entries(cell.tools, manifest.files.size());
      check_entries(cell.python, manifest.files.size());
    }
    return manifest;
  } catch (const InputError& error) {
    throw InputError("{}: {}", file.string(), error.what());
  }
}

// Format 1 keeps a project's benchmark in a file among its tools, beside an empty file for each library that
// it drops. For the payload, it has only the names in `link.drop`.
void complete_from_format_1(BuiltCell& cell) {
  if (const fs::path file = cell.tools_folder / "matrix-benchmark.json"; fs::exists(file)) {
    cell.benchmark = from_json<ProjectBenchmark>(read_json(file));
    return;
  }
  if (cell.cudnn_version.empty()) return;
  for (const std::string& name : cell.link.drop)
    cell.dropped.push_back(fmt::format("libcudnn_{}.so.{}", name, Version::of(cell.cudnn_version).part(0)));
}

}  // namespace

Bundle::Bundle(const fs::path& folder)
    : folder_(fs::absolute(folder)), manifest_(read_manifest(folder)), results_(read_results(folder)) {
  for (size_t i = 0; i < manifest_.cells.size(); ++i) places_[manifest_.cells[i].id] = i;
  for (CellResult& cell : results_.cells) {
    if (!cell.provenance.log.empty()) require_inside(cell.provenance.log);
    if (cell.status == CellStatus::ok && !places_.contains(cell.id))
      throw InputError("{}: bundle.json lacks the cell {} of results.json", folder.string(), cell.id);
    cell.timings.clear();
  }
  results_.kernel_lists.clear();
  std::vector<CellResult> cells = std::exchange(results_.cells, {});
  heading_ = results_;
  results_.cells = std::move(cells);
  if (!results_.suite.empty()) suite_ = read_suite(folder / bundled_suite_name);
}

std::map<std::string, std::string> Bundle::logs() const {
  std::map<std::string, std::string> logs;
  for (const CellResult& cell : results_.cells) {
    const fs::path file = folder_ / cell.provenance.log;
    if (fs::is_regular_file(file)) logs[cell.id] = read_file(file);
  }
  return logs;
}

const BundledCell& Bundle::bundled(size_t cell) const {
  return manifest_.cells[places_.at(results_.cells[cell].id)];
}

void Bundle::verify(const std::vector<CellGroup>& groups) const {
  std::set<size_t> used;
  for (const CellGroup& group : groups) {
    for (const size_t cell : group) {
      for (const BundleEntry& entry : bundled(cell).libraries) used.insert(entry.file);
      for (const BundleEntry& entry : bundled(cell).tools) used.insert(entry.file);
      for (const BundleEntry& entry : bundled(cell).python) used.insert(entry.file);
    }
  }
  const std::vector<size_t> files(used.begin(), used.end());
  parallel_for(files.size(), [&](size_t i) {
    const StoredFile& stored = manifest_.files[files[i]];
    const fs::path file = folder_ / stored.path;
    const bool present = fs::is_regular_file(file);
    if (present && fs::file_size(file) == stored.bytes && sha256_of_file(file) == stored.sha256) return;
    throw InputError("the bundle is damaged: {} {}; copy it again", file.string(),
                     present ? "is not what was packed" : "is missing");
  });
}

void Bundle::lay_out(const std::vector<BundleEntry>& entries, const fs::path& folder) const {
  fs::create_directories(folder);
  for (const BundleEntry& entry : entries) {
    const fs::path stored = folder_ / manifest_.files[entry.file].path;
    const fs::path name = folder / entry.name;
    fs::create_directories(name.parent_path());
    // What was a file stays one, since a program finds its neighbours through $ORIGIN.
    if (entry.link && (!entry.program || access(stored.c_str(), X_OK) == 0)) {
      fs::create_symlink(stored, name);
      continue;
    }
    fs::copy_file(stored, name);
    if (entry.program) fs::permissions(name, fs::perms::owner_exec, fs::perm_options::add);
  }
}

pipeline::Build Bundle::restore(const CellGroup& group, const fs::path& scratch) const {
  pipeline::Build build{.results = heading_, .backend = std::make_shared<HostBackend>()};
  for (const size_t place : group) {
    const BundledCell& cell = bundled(place);
    const fs::path folder = scratch / std::to_string(place);
    BuiltCell built{.id = cell.id,
                    .cuda_version = cell.cuda_version,
                    .cudnn_version = cell.cudnn_version,
                    .link = cell.link,
                    .library_folder = folder / "lib",
                    .tools_folder = folder / "tools",
                    .dropped = cell.dropped,
                    .benchmark = cell.benchmark,
                    .program = cell.program};
    if (!cell.python.empty()) lay_out(cell.python, built.python_folder = folder / "python");
    lay_out(cell.libraries, built.library_folder);
    lay_out(cell.tools, built.tools_folder);
    for (const auto& name : cell.shipped)
      built.shipped.push_back({.name = name, .file = fs::weakly_canonical(built.library_folder / name)});
    if (manifest_.format == 1) complete_from_format_1(built);
    build.built[cell.id] = std::move(built);
    build.results.cells.push_back(results_.cells[place]);
    build.results.cells.back().not_timed_reason.clear();
  }
  return build;
}

}  // namespace matrix::ci
