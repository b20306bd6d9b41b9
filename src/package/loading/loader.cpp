// A needed library is looked for as the loader would: along the file's RUNPATH or RPATH. Failing that, any
// library of that name in the package will do, since Python packages load theirs by path beforehand, and
// images have ld.so.conf and LD_LIBRARY_PATH. Where several could be meant, a fault must hold for all of
// them.
#include "package/loading/loader.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/gpu/library_name.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

using binary::PackageFile;
using Libraries = std::vector<const PackageFile*>;
using NameSet = std::set<std::string>;

std::vector<std::string> as_list(const NameSet& names) {
  return {names.begin(), names.end()};
}

// Windows does not tell capitals from small letters.
std::string file_key(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return is_dll_name(name) ? lower(name) : name;
}

class Loader {
 public:
  explicit Loader(const binary::Package& package) : package_(package) {
    for (const auto& file : package.files) {
      if (!file.linkage) continue;
      files_.push_back(&file);
      by_path_[fs::path(file.name).lexically_normal()] = &file;
      offer(file_key(file.name), &file);
      offer(inventory(file).host.soname, &file);
    }
    for (const auto& [link, target] : package.links) {
      if (const PackageFile* const file = at(link)) offer(fs::path(link).filename(), file);
    }
    for (const PackageFile* file : files_) {
      for (const auto& name : file->linkage->needed) resolved_[file][name] = search(*file, name);
    }
  }

  const Libraries& files() const { return files_; }
  const binary::Inventory& inventory(const PackageFile& file) const {
    return package_.binaries[*file.binary];
  }
  const std::string& name(const PackageFile& file) const { return inventory(file).name; }

  // What each needed name may stand for.
  const std::map<std::string, Libraries>& needs(const PackageFile& file) const {
    static const std::map<std::string, Libraries> none;
    const auto found = resolved_.find(&file);
    return found == resolved_.end() ? none : found->second;
  }

  // In the order of the search.
  Libraries on_search_path(const PackageFile& file, const std::string& needed) const {
    const std::string origin = (fs::path(file.name).parent_path() / ".").string();
    Libraries found;
    for (const auto& folder : file.linkage->search_path) {
      const std::string place = replace_all(replace_all(folder, "${ORIGIN}", origin), "$ORIGIN", origin);
      // In an image, an absolute path starts at its root.
      const bool rooted = !package_.layers.empty() && folder.starts_with('/');
      const PackageFile* const library =
          at(rooted ? binary::tree_path(fs::path(place) / needed) : place + "/" + needed);
      if (library != nullptr && std::ranges::count(found, library) == 0) found.push_back(library);
    }
    return found;
  }

  // Everything that loading the file may bring in.
  Libraries closure(const PackageFile& file) const {
    Libraries all = {&file};
    std::set<const PackageFile*> seen = {&file};
    for (size_t next = 0; next < all.size(); ++next) {
      for (const auto& [needed, libraries] : needs(*all[next]))
        std::ranges::copy_if(libraries, std::back_inserter(all),
                             [&](auto* one) { return seen.insert(one).second; });
    }
    return all;
  }

 private:
  void offer(const std::string& name, const PackageFile* file) {
    if (std::ranges::count(by_name_[name], file) == 0) by_name_[name].push_back(file);
  }

  const PackageFile* at(fs::path path) const {
    constexpr int most_links = 40;
    for (int links = 0; links < most_links; ++links) {
      path = path.lexically_normal();
      if (const auto file = by_path_.find(path); file != by_path_.end()) return file->second;
      fs::path link = path;
      while (link.has_relative_path() && !package_.links.contains(link)) link = link.parent_path();
      if (!link.has_relative_path()) break;
      path = package_.links.at(link) + path.string().substr(link.string().size());
    }
    return nullptr;
  }

  Libraries search(const PackageFile& file, const std::string& needed) const {
    if (const Libraries found = on_search_path(file, needed); !found.empty()) return {found.front()};
    const auto named = by_name_.find(file_key(needed));
    Libraries found = named == by_name_.end() ? Libraries() : named->second;
    std::erase_if(found, [&](auto* other) { return inventory(*other).machine != inventory(file).machine; });
    return found;
  }

  const binary::Package& package_;
  Libraries files_;
  std::map<std::string, const PackageFile*> by_path_;
  std::map<std::string, Libraries> by_name_;
  std::map<const PackageFile*, std::map<std::string, Libraries>> resolved_;
};

// The declared dependencies of the file's package, direct or not, that are not in the input.
NameSet absent_dependencies(const binary::InstalledPackages& installed, const std::string& file) {
  std::vector<std::string> owners;
  if (const auto owner = installed.owners.find(file); owner != installed.owners.end()) {
    owners.push_back(owner->second);
  } else {
    for (const auto& [name, required] : installed.required) owners.push_back(name);
  }
  NameSet absent;
  for (size_t next = 0; next < owners.size(); ++next) {
    const auto required = installed.required.find(owners[next]);
    if (required == installed.required.end()) continue;
    for (const auto& name : required->second) {
      const auto present = installed.present.find(name);
      if (present == installed.present.end()) {
        absent.insert(name);
      } else if (std::ranges::count(owners, present->second) == 0) {
        owners.push_back(present->second);
      }
    }
  }
  return absent;
}

// Only the names can tell: torch has libtorch, and nvidia-cublas-cu12 libcublas.
bool may_provide(const NameSet& dependencies, const std::string& library) {
  const std::string stem = lower(plain_stem(library));
  return std::ranges::any_of(dependencies, [&](const std::string& dependency) {
    // PyTorch and NVIDIA's own packages depend on the rest of CUDA.
    const bool brings_cuda =
        dependency == "torch" || dependency.starts_with("nvidia-") || dependency.starts_with("cuda-toolkit");
    return (brings_cuda && is_nvidia_library(library)) ||
           std::ranges::any_of(split(dependency, '-'), [&](const std::string& word) {
             return word.size() > 2 && word != "cuda" && word != "lib" && contains(stem, word);
           });
  });
}

void find_missing(const binary::Package& package, const Loader& loader, std::vector<Problem>& findings) {
  NameSet stems;
  for (const PackageFile* file : loader.files()) stems.insert(plain_stem(linux_name(file->name)));
  const bool bundles_cuda = std::ranges::any_of(stems, is_nvidia_library);
  struct Gap {
    NameSet libraries;
    NameSet files;
  };
  std::map<Severity, Gap> gaps;
  for (const PackageFile* file : loader.files()) {
    NameSet missing;
    for (const auto& [needed, found] : loader.needs(*file)) {
      if (found.empty() && !is_system_library(needed)) missing.insert(needed);
    }
    if (missing.empty()) continue;
    const NameSet absent = absent_dependencies(package.installed, file->name);
    // A dependency with one library may have others, under any name: torch has libc10 too.
    const auto is_provided = [&](const std::string& name) {
      return !is_nvidia_library(name) && may_provide(absent, name);
    };
    if (std::ranges::any_of(missing, is_provided, linux_name)) continue;
    for (const auto& spelled : missing) {
      const std::string needed = linux_name(spelled);
      if (may_provide(absent, needed)) continue;
      const NvidiaLibrary* const vendor = library_of_shared(plain_stem(needed));
      const bool sibling =
          vendor != nullptr && vendor == library_of_shared(plain_stem(linux_name(file->name)));
      const bool was_bundled = plain_stem(needed) != library_stem(fs::path(needed).filename());
      const bool from_toolkit = is_platform_library(needed) || (is_nvidia_library(needed) && !bundles_cuda);
      Gap& gap = gaps[sibling || was_bundled ? Severity::error
                      : from_toolkit         ? Severity::note
                                             : Severity::warning];
      gap.libraries.insert(spelled);
      gap.files.insert(loader.name(*file));
    }
  }
  for (const auto& [severity, gap] : gaps) {
    const std::string names = listed(as_list(gap.libraries), 8);
    findings.push_back(
        {.kind = severity == Severity::note ? "external-library" : "missing-library",
         .severity = severity,
         .summary =
             fmt::format("{} must come from the machine, for {}", names, listed(as_list(gap.files), 3)),
         .cause = severity == Severity::error
                      ? "It belongs with files that are bundled, and is not there. Loading fails, or mixes "
                        "versions."
                      : "It is not in the package, nor a system library, and no declared dependency is named "
                        "like it. "
                        "Where the machine lacks it, loading fails with \"cannot open shared object file\".",
         .remedy =
             "Bundle it, declare the package that has it, or accept this if users are told to install it.",
         .files = as_list(gap.files),
         .subject = fmt::format("{}", fmt::join(gap.libraries, " "))});
  }
}

// auditwheel follows DT_NEEDED, so it bundles such a loader and none of what that opens.
void find_lone_loaders(const binary::Package& package, const Loader& loader, std::vector<Problem>& findings) {
  for (const PackageFile* file : loader.files()) {
    const std::string stem = plain_stem(file->name);
    const NvidiaLibrary* const vendor = library_of_shared(stem);
    if (vendor == nullptr || vendor->has_part(stem)) continue;
    const auto is_part = [&](const std::string& name) { return vendor->has_part(plain_stem(name)); };
    if (std::ranges::none_of(file->linkage->named, is_part) ||
        std::ranges::any_of(loader.files(), is_part, &PackageFile::name) ||
        std::ranges::any_of(absent_dependencies(package.installed, file->name),
                            [&](const std::string& name) { return contains(name, vendor->name); }))
      continue;
    findings.push_back(
        {.kind = "missing-library",
         .severity = Severity::error,
         .summary = fmt::format("{}'s loader {} ({}) is there without its sub-libraries ({})", vendor->title,
                                loader.name(*file), format_bytes(file->bytes), listed(vendor->parts)),
         .cause = "It opens them by name at the first call. That fails, or takes those of another version.",
         .remedy = "Bundle them too, or leave the loader out (auditwheel --exclude) and depend on NVIDIA's "
                   "package.",
         .files = {loader.name(*file)},
         .subject = stem});
  }
}

// A symbol without a version may come from the program that loads the file. It counts only if its family is
// that of a library which the file links to, none of those libraries is absent, and nothing in the package
// has it.
void find_undefined(const Loader& loader, const PackageFile& file, std::vector<Problem>& findings) {
  const Libraries loaded = loader.closure(file);
  const auto any_defines = [](const Libraries& libraries, const std::string& name) {
    return std::ranges::any_of(libraries, [&](auto* library) { return library->linkage->defines(name); });
  };
  const bool whole = std::ranges::all_of(loader.needs(file), [](const auto& need) {
    return !need.second.empty() || is_system_library(need.first);
  });
  std::map<std::string, std::vector<std::string>> lacking;
  for (const auto& symbol : file.linkage->imports) {
    if (any_defines(loaded, symbol.name)) continue;
    const std::string family = binary::symbol_family(symbol.name);
    for (const auto& [needed, found] : loader.needs(file)) {
      const bool expected = symbol.library.empty() ? whole && any_defines(found, family) &&
                                                         !any_defines(loader.files(), symbol.name)
                                                   : symbol.library == needed && !found.empty();
      if (!expected) continue;
      lacking[loader.name(*found.front())].push_back(binary::demangle(symbol.name));
      break;
    }
  }
  for (auto& [library, symbols] : lacking) {
    std::ranges::sort(symbols);
    findings.push_back(
        {.kind = "undefined-symbol",
         .severity = Severity::error,
         .summary = fmt::format("{} needs {} that {} lacks: {}", loader.name(file),
                                count_of(symbols.size(), "symbol"), library, listed(symbols, 8)),
         .cause = "It was linked against another version of that library. Loading it, or the first call, "
                  "fails with "
                  "\"undefined symbol\".",
         .remedy = "Take both from one release, and pin the dependency's version.",
         .files = {loader.name(file), library},
         .subject = plain_stem(library),
         .items = symbols});
  }
}

bool is_link_stub(const PackageFile& file) {
  return fs::path(file.name).parent_path().filename() == "stubs";
}

// A process loads one library of a soname, and whoever asks for it later gets that one.
void find_shadowed(const Loader& loader, std::vector<Problem>& findings) {
  std::map<std::string, std::set<const PackageFile*>> rivals;
  NameSet linked_to;
  for (const PackageFile* file : loader.files()) {
    const binary::Inventory& library = loader.inventory(*file);
    if (is_nvidia_library(library.host.soname) && !is_link_stub(*file) && !file->in_inner_package)
      rivals[library.host.soname].insert(file);
    for (const auto& needed : file->linkage->needed) {
      linked_to.insert(needed);
      const Libraries found = loader.on_search_path(*file, needed);
      if (found.size() > 1) rivals[needed].insert(found.begin(), found.end());
    }
  }
  for (const auto& [soname, files] : rivals) {
    std::set<std::string> machines;
    std::set<uint64_t> sizes;
    Problem finding{.kind = "shadowed-library", .bytes = 0, .subject = soname};
    for (const PackageFile* file : files) {
      machines.insert(loader.inventory(*file).machine);
      sizes.insert(file->bytes);
      finding.files.push_back(loader.name(*file));
      *finding.bytes += file->bytes;
    }
    if (files.size() == machines.size()) continue;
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
  Libraries used;
  std::ranges::copy_if(loader.files(), std::back_inserter(used),
                       [](auto* file) { return !is_nvidia_library(file->name); });
  if (used.empty()) return;
  std::map<std::string, Libraries> unreached;
  for (const PackageFile* file : loader.files()) {
    if (is_nvidia_library(file->name) && !is_link_stub(*file))
      unreached[plain_stem(file->name)].push_back(file);
  }
  const auto reach = [&](const std::string& name) {
    if (const auto node = unreached.extract(plain_stem(name)))
      used.insert(used.end(), node.mapped().begin(), node.mapped().end());
  };
  // The list grows meanwhile.
  for (size_t next = 0; next < used.size();) {
    const PackageFile& file = *used[next++];
    std::ranges::for_each(file.linkage->needed, reach);
    std::ranges::for_each(file.linkage->named, reach);
    const NvidiaLibrary* const vendor = library_of_shared(plain_stem(file.name));
    if (vendor == nullptr) continue;
    for (const PackageFile* other : loader.files()) {
      if (vendor->has_part(plain_stem(other->name))) reach(other->name);
    }
  }
  Problem finding{.kind = "unused-library", .severity = Severity::note, .bytes = 0};
  for (const auto& [stem, files] : unreached) {
    for (const PackageFile* file : files) {
      finding.files.push_back(loader.name(*file));
      *finding.bytes += file->bytes;
    }
  }
  if (finding.files.empty()) return;
  finding.summary =
      fmt::format("no binary of yours leads to {} ({})", listed(finding.files), format_bytes(*finding.bytes));
  finding.cause = "None links to it or holds its name, directly or through another library.";
  finding.remedy = "Leave it out, unless a script loads it.";
  findings.push_back(std::move(finding));
}

}  // namespace

std::vector<Problem> find_loader_faults(const binary::Package& package) {
  const Loader loader(package);
  std::vector<Problem> findings;
  if (package.dependencies_known) {
    find_missing(package, loader, findings);
    find_lone_loaders(package, loader, findings);
    find_unused(loader, findings);
  }
  for (const PackageFile* file : loader.files()) find_undefined(loader, *file, findings);
  find_shadowed(loader, findings);
  return findings;
}

}  // namespace matrix::package
