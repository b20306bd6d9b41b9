// Libraries that are shipped in part, twice, over each other or for nothing.
#include <algorithm>

#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/loading/load_check.hpp"

namespace matrix::package {
namespace {

// auditwheel follows DT_NEEDED, so it bundles such a loader and none of what that opens.
void find_lone_loaders(const Loader& loader, std::vector<Problem>& findings) {
  for (const Library* file : loader.libraries().inputs()) {
    const std::string stem = plain_stem(file->name);
    const NvidiaLibrary* const vendor = library_of_shared(stem);
    if (vendor == nullptr || vendor->has_part(stem)) continue;
    const auto is_part = [&](const std::string& name) { return vendor->has_part(plain_stem(name)); };
    if (std::ranges::none_of(file->linkage->named, is_part) ||
        std::ranges::any_of(loader.libraries().all(), is_part, &Library::name) ||
        std::ranges::any_of(loader.dependencies(*file).absent, [&](const binary::Requirement& each) {
          return contains(each.name, vendor->name);
        }))
      continue;
    findings.push_back(
        {.kind = "missing-library",
         .severity = Severity::error,
         .summary = fmt::format("{}'s loader {} ({}) is there without its sub-libraries ({})", vendor->title,
                                file->name, format_bytes(file->inventory->bytes), listed(vendor->parts)),
         .cause = "It opens them by name at the first call. That fails, or takes those of another version.",
         .remedy = "Bundle them too, or leave the loader out (auditwheel --exclude) and depend on NVIDIA's "
                   "package.",
         .files = {file->name},
         .subject = stem});
  }
}

bool is_link_stub(const Library& file) {
  return fs::path(file.name).parent_path().filename() == "stubs";
}

struct ByName {
  bool operator()(const Library* one, const Library* other) const { return one->name < other->name; }
};

// A process loads one library of a soname, and whoever asks for it later gets that one.
void find_shadowed(const Loader& loader, std::vector<Problem>& findings) {
  std::map<std::string, std::set<const Library*, ByName>> rivals;
  NameSet linked_to;
  for (const Library* file : loader.libraries().inputs()) {
    const binary::Inventory& library = *file->inventory;
    if (is_nvidia_library(library.host.soname) && !is_link_stub(*file) && !file->packed)
      rivals[library.host.soname].insert(file);
    for (const auto& needed : file->linkage->needed) {
      linked_to.insert(needed);
      const LibraryList found = loader.on_own_path(*file, needed);
      if (found.size() > 1) rivals[needed].insert(found.begin(), found.end());
    }
  }
  for (const auto& [soname, files] : rivals) {
    std::set<std::string> machines;
    std::set<uint64_t> sizes;
    NameSet paths;
    Problem finding{.kind = "shadowed-library", .bytes = 0, .subject = soname};
    for (const Library* file : files) {
      machines.insert(file->inventory->machine);
      paths.insert(file->path);
      sizes.insert(file->inventory->bytes);
      finding.files.push_back(file->name);
      *finding.bytes += file->inventory->bytes;
    }
    // Of two wheels with one path, pip keeps one.
    if (paths.size() <= machines.size()) continue;
    *finding.bytes -= *sizes.rbegin();
    // What nothing links to is opened by its path, which may well choose between them.
    finding.severity = sizes.size() > 1 && linked_to.contains(soname) ? Severity::warning : Severity::note;
    finding.summary = fmt::format("{} is there {} times{}: {}", soname, files.size(),
                                  sizes.size() > 1 ? ", in different builds" : "", listed(finding.files));
    finding.cause =
        "A process loads only the first that is asked for, so the order of imports picks the version.";
    finding.remedy = "Keep one. In an image, pip's nvidia-* packages repeat the base image's CUDA.";
    findings.push_back(std::move(finding));
  }
}

// Only a note: Python code may load a library by its path.
void find_unused(const Loader& loader, std::vector<Problem>& findings) {
  LibraryList used;
  std::ranges::copy_if(loader.libraries().inputs(), std::back_inserter(used),
                       [](auto* file) { return !is_nvidia_library(file->name); });
  if (used.empty()) return;
  std::map<std::string, LibraryList> unreached;
  for (const Library* file : loader.libraries().inputs()) {
    if (is_nvidia_library(file->name) && !is_link_stub(*file))
      unreached[plain_stem(file->name)].push_back(file);
  }
  const auto reach = [&](const std::string& name) {
    if (const auto node = unreached.extract(plain_stem(name)))
      used.insert(used.end(), node.mapped().begin(), node.mapped().end());
  };
  // The list grows meanwhile.
  for (size_t next = 0; next < used.size();) {
    const Library& file = *used[next++];
    std::ranges::for_each(file.linkage->needed, reach);
    std::ranges::for_each(file.linkage->named, reach);
    const NvidiaLibrary* const vendor = library_of_shared(plain_stem(file.name));
    if (vendor == nullptr) continue;
    for (const Library* other : loader.libraries().inputs()) {
      if (vendor->has_part(plain_stem(other->name))) reach(other->name);
    }
  }
  Problem finding{.kind = "unused-library", .severity = Severity::note, .bytes = 0};
  for (const auto& [stem, files] : unreached) {
    for (const Library* file : files) {
      finding.files.push_back(file->name);
      *finding.bytes += file->inventory->bytes;
    }
  }
  if (finding.files.empty()) return;
  finding.summary =
      fmt::format("no binary of yours leads to {} ({})", listed(finding.files), format_bytes(*finding.bytes));
  finding.cause = "None links to it or holds its name, directly or through another library.";
  finding.remedy = "Leave it out, unless a script loads it.";
  findings.push_back(std::move(finding));
}

// pip writes the later package's file over the earlier one's, and says nothing.
void find_overwritten(const Loader& loader, std::vector<Problem>& findings) {
  std::map<NameSet, std::vector<std::string>> paths_by_owners;
  for (const auto& [path, claims] : loader.package().installed.claims) {
    NameSet owners;
    for (const binary::Claim& claim : claims) {
      // Only a hash shows that two files are the same.
      const bool same = claim.content == claims.front().content &&
                        (!claim.content.starts_with(',') || claim.content == ",0");
      if (same || contains(path, ".dist-info/") ||
          binary::distribution_name(claim.owner) == binary::distribution_name(claims.front().owner))
        continue;
      owners.insert({claims.front().owner, claim.owner});
    }
    if (!owners.empty()) paths_by_owners[owners].push_back(path);
  }
  for (auto& [owners, paths] : paths_by_owners) {
    const auto is_library = [](const std::string& path) {
      return path.ends_with(".so") || contains(path, ".so.") || is_dll_name(path);
    };
    std::ranges::stable_partition(paths, is_library);
    std::vector<std::string> names;
    for (const std::string& owner : owners) names.push_back(binary::distribution_name(owner));
    findings.push_back({.kind = "overwritten-file",
                        .severity = is_library(paths.front()) ? Severity::error : Severity::note,
                        .summary = fmt::format("{} install different files as {}", listed(as_list(owners)),
                                               listed(paths, 2)),
                        .cause = "The package that is installed later replaces the other one's file.",
                        .remedy = fmt::format("Keep one of them. In an environment, run `pip uninstall {}`, "
                                              "and install the one that you need again.",
                                              shell_join(names)),
                        .files = paths,
                        .subject = joined(names, " ")});
  }
}

}  // namespace

void check_bundling(const Loader& loader, LoadFindings& findings) {
  find_overwritten(loader, findings.found);
  // On this machine, what counts is which copy is loaded.
  if (loader.machine() != nullptr) return;
  if (loader.package().dependencies_known) {
    find_lone_loaders(loader, findings.found);
    find_unused(loader, findings.found);
  }
  find_shadowed(loader, findings.found);
}

}  // namespace matrix::package
