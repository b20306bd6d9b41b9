// The search is glibc's: a library that is loaded already; the RPATH of the user and of each file that led to
// it, unless the user has a RUNPATH; LD_LIBRARY_PATH; the user's RUNPATH; the cache; the default folders.
// Python packages also load libraries by path beforehand, so failing that search, one of the right name
// counts where there is a sign of that.
#include "package/loading/loader.hpp"

#include <algorithm>

#include "core/binary/packages/tree_reader.hpp"
#include "core/gpu/library_name.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

std::string folder_of_path(const std::string& path) {
  return path.substr(0, path.rfind('/'));
}

std::string with_origin(const std::string& text, const std::string& origin) {
  return replace_all(replace_all(text, "${ORIGIN}", origin), "$ORIGIN", origin);
}

std::vector<std::string> default_folders(const std::string& machine) {
  const std::string triplet = replace_all(machine, "-", "_") + "-linux-gnu";
  return {"/lib/" + triplet, "/usr/lib/" + triplet, "/lib64", "/usr/lib64", "/lib", "/usr/lib"};
}

bool is_windows_file(const Library& library) {
  return library.inventory->imported_dlls.has_value();
}

int major_of(const std::string& soname) {
  return version_in_name(soname).part(0);
}

// The names of NVIDIA's libraries that it may hand to dlopen. Some files build those at run time: cuDNN for
// its parts, and JAX for what its search path leads to.
std::set<std::string> opened_names(const Loader& loader, const Library& user) {
  const std::string& soname = user.inventory->host.soname;
  const NvidiaLibrary* const own = library_of_shared(plain_stem(soname));
  std::set<std::string> names;
  for (const std::string& name : user.linkage->named) {
    const NvidiaLibrary* const vendor = library_of_shared(plain_stem(name));
    if (vendor == nullptr || plain_stem(name) == plain_stem(soname)) continue;
    const bool is_whole_name = contains(name, ".so.") && !contains(name, "%");
    if (is_whole_name) names.insert(name);
    if (!is_whole_name && vendor == own && (contains(name, "%") || is_bundled_name(soname)))
      names.insert(fmt::format("{}.so.{}", plain_stem(name), major_of(soname)));
  }
  const bool links_to_none = own == nullptr && user.inventory->has_kernels() &&
                             std::ranges::none_of(user.linkage->needed, [](const std::string& name) {
                               return name.starts_with("libcu") && is_nvidia_library(name);
                             });
  if (own == nullptr && !links_to_none) return names;
  for (const Library* other : loader.libraries().all()) {
    const std::string& name = other->inventory->host.soname;
    const NvidiaLibrary* const vendor = library_of_shared(plain_stem(name));
    if (vendor == nullptr) continue;
    const bool is_part = vendor->has_part(plain_stem(name));
    if (own != nullptr
            ? is_part && vendor->name == "cudnn" && vendor == own && major_of(name) == major_of(soname)
            : vendor->link && plain_stem(name) == vendor->shared.front() &&
                  !loader.on_own_path(user, name).empty())
      names.insert(name);
  }
  return names;
}

}  // namespace

// A library in a process.
struct Loader::Placed {
  const Library* library;
  // The folder in which it was found, which is what $ORIGIN stands for.
  std::string origin;
  const Placed* parent;
};

class Loader::Process {
 public:
  Process(const Loader& loader, const Library& root) : loader_(loader), load_{&root} {
    if (loader.python_ != nullptr) main_ = {loader.python_, folder_of_path(loader.python_->path), nullptr};
  }

  void open(const Library& library) {
    size_t next = placed_.size();
    place(library, library.path, main_ ? &*main_ : nullptr);
    // The list grows meanwhile.
    for (; next < placed_.size(); ++next) {
      for (const std::string& name : placed_[next].library->linkage->needed)
        follow(placed_[next], name, false);
    }
  }

  // Only on this machine is it known what dlopen would find.
  void follow_opened_names() {
    const size_t linked = placed_.size();
    for (size_t next = 0; next < placed_.size(); ++next) {
      const Library& user = *placed_[next].library;
      for (size_t index = 0; next >= linked && index < user.linkage->needed.size(); ++index)
        follow(placed_[next], user.linkage->needed[index], false);
      for (const std::string& name : opened_names(loader_, user)) follow(placed_[next], name, true);
    }
  }

  Load finish() { return std::move(load_); }

 private:
  void place(const Library& library, const std::string& path, const Placed* parent) {
    if (std::ranges::count(load_.scope, &library) > 0) return;
    load_.scope.push_back(&library);
    placed_.push_back({&library, folder_of_path(path), parent});
    loaded_.emplace(library.inventory->host.soname, &library);
  }

  const Library* search(const Placed& user, const std::string& name, std::string& path) const {
    const Library& file = *user.library;
    if (contains(name, "/")) return loader_.libraries_.at(path = with_origin(name, user.origin), file);
    for (const Placed* each = &user; each != nullptr && !file.linkage->runpath; each = each->parent) {
      if (const Library* const found =
              loader_.in_folders(each->library->linkage->rpath, each->origin, file, name, &path))
        return found;
    }
    const Library* found = loader_.in_folders(loader_.library_path_, "", file, name, &path);
    if (found == nullptr && file.linkage->runpath)
      found = loader_.in_folders(*file.linkage->runpath, user.origin, file, name, &path);
    if (found != nullptr) return found;
    found = loader_.on_system_path(file, name);
    if (found != nullptr) path = found->path;
    return found;
  }

  // Whether Python loads a package's copy first, where the search would end outside the packages.
  bool is_forestalled(const Library& user, const std::string& name, const Library& found) const {
    if (found.origin != Library::Origin::machine || user.origin == Library::Origin::machine ||
        !is_nvidia_library(name) || is_nvidia_library(user.name) || !loader_.on_own_path(user, name).empty())
      return false;
    return std::ranges::any_of(loader_.libraries_.named(name, user), [&](const Library* copy) {
      return loader_.is_loaded_before(*load_.root, *copy);
    });
  }

  Route route_by_name(const Need& need) const {
    const Machine* const machine = loader_.machine_;
    if (is_driver_library(need.name) && (machine == nullptr || machine->assumes_driver))
      return Route::assumed;
    const bool system = is_system_library(need.name);
    if (system && (!loader_.libraries_.is_complete() || is_windows_file(*need.user))) return Route::assumed;
    // The interpreter has loaded it.
    if (system && machine != nullptr && need.name.starts_with("libpython")) return Route::assumed;
    if (need.found.empty()) return Route::absent;
    const auto is_early = [&](const Library* library) {
      return loader_.is_loaded_before(*load_.root, *library);
    };
    return std::ranges::any_of(need.found, is_early) ? Route::loaded_before : Route::off_path;
  }

  void follow(const Placed& user, const std::string& name, bool opened) {
    Need need{user.library, name, Route::search, {}, opened};
    std::string path;
    if (const auto known = loaded_.find(name); known != loaded_.end()) {
      need.found = {known->second};
    } else if (const Library* const found = search(user, name, path);
               found != nullptr && !is_forestalled(*user.library, name, *found)) {
      need.found = {loaded_[name] = found};
      place(*found, path, &user);
    } else {
      need.found = loader_.libraries_.named(name, *user.library);
      need.route = route_by_name(need);
      if (need.route == Route::assumed) need.found.clear();
      for (const Library* library : need.found) {
        if (!opened || need.route == Route::loaded_before) place(*library, library->path, &user);
      }
    }
    load_.needs.push_back(std::move(need));
  }

  const Loader& loader_;
  Load load_;
  std::optional<Placed> main_;
  std::deque<Placed> placed_;
  std::map<std::string, const Library*> loaded_;
};

Loader::Loader(const binary::Package& package, const Context& context)
    : package_(package),
      machine_(context.machine),
      libraries_(package, context),
      library_path_(machine_ != nullptr ? machine_->library_path : package.library_path) {
  const fs::path own_cache = fs::path("/") / binary::loader_cache_file;
  cache_ = parse_loader_cache(machine_ == nullptr     ? package.loader_cache
                              : fs::exists(own_cache) ? read_file(own_cache)
                                                      : "");
  if (machine_ != nullptr && machine_->python) python_ = libraries_.on_this_machine(*machine_->python);
  std::set<std::string> linked_to;
  for (const Library* user : libraries_.all()) {
    for (const std::string& name : user->linkage->needed) {
      if (user->origin == Library::Origin::input) linked_to.insert(name);
      for (const Library* library : on_own_path(*user, name)) reached_by_[library].insert(user->owner);
    }
  }
  std::set<const Library*> met;
  const auto load = [&](const Library& root) {
    if (!context.only_package.empty() && binary::distribution_name(root.owner) != context.only_package)
      return;
    Process first(*this, root);
    first.open(root);
    // An extension is imported after its framework, whose own search paths then choose the libraries of both.
    Process process(*this, root);
    for (const Need& need : first.finish().needs) {
      if (need.route == Route::loaded_before && need.found.size() == 1 && !is_nvidia_library(need.name) &&
          need.found[0]->owner != root.owner)
        process.open(*need.found[0]);
    }
    process.open(root);
    if (machine_ != nullptr) process.follow_opened_names();
    std::ranges::copy(loads_.emplace_back(process.finish()).scope, std::inserter(met, met.end()));
  };
  for (const Library* library : libraries_.inputs()) {
    const bool wanted = linked_to.contains(library->inventory->host.soname) ||
                        linked_to.contains(fs::path(library->path).filename());
    if (is_entry(*library) && (!wanted || is_python_module(library->name))) load(*library);
  }
  for (const Library* library : libraries_.inputs()) {
    if (is_entry(*library) && !met.contains(library)) load(*library);
  }
  drop_spare_alternatives();
}

// An installation holds tools, tests and optional parts of NVIDIA's libraries, which importing it never
// loads.
bool Loader::is_entry(const Library& library) const {
  if (machine_ == nullptr || libraries_.inputs().size() == 1) return true;
  return !library.packed && (!libraries_.has_python() ||
                             (library.inventory->format == binary::BinaryFormat::shared_library &&
                              !is_nvidia_library(library.name) &&
                              (is_python_module(library.name) || !contains(library.path, "/nvidia/"))));
}

void Loader::drop_spare_alternatives() {
  const auto is_whole = [](const Load& load) {
    return std::ranges::none_of(load.needs,
                                [](const Need& need) { return !need.opened && need.route == Route::absent; });
  };
  std::set<std::string> served;
  for (const Load& load : loads_) {
    if (libraries_.has_python() && is_whole(load)) served.insert(alternative_key(*load.root));
  }
  std::erase_if(loads_, [&](const Load& load) {
    return !is_whole(load) && served.contains(alternative_key(*load.root));
  });
}

const Dependencies& Loader::dependencies(const Library& library) const {
  const std::tuple key(library.owner, is_windows_file(library), library.inventory->machine);
  if (!dependencies_.contains(key))
    dependencies_[key] =
        dependencies_of(libraries_.installed(), library.owner, std::get<1>(key), std::get<2>(key));
  return dependencies_[key];
}

bool Loader::is_loaded_before(const Library& root, const Library& library) const {
  if (is_windows_file(root) || !package_.dependencies_known) return machine_ == nullptr;
  if (!libraries_.has_python()) return false;
  const bool nvidias = is_nvidia_library(library.name);
  if (!nvidias && library.owner != root.owner) return true;
  const NvidiaLibrary* const vendor = library_of_shared(plain_stem(library.name));
  const std::string word = vendor != nullptr && !vendor->prefix.empty()
                               ? vendor->prefix
                               : lower(plain_stem(library.name).substr(3));
  const auto reached = reached_by_.find(&library);
  return std::ranges::any_of(dependencies(root).present, [&](const std::string& owner) {
    const std::string_view scripts = libraries_.loading_scripts(owner);
    const bool loads_it = nvidias ? contains(scripts, word) || contains(scripts, "load_nvidia_dynamic_lib")
                                  : owner == root.owner && !scripts.empty();
    // NVIDIA's wheels lead to each other, but nothing imports them.
    return loads_it ||
           (reached != reached_by_.end() && reached->second.contains(owner) && !owner.starts_with("nvidia_"));
  });
}

const Library* Loader::in_folders(const std::vector<std::string>& folders, const std::string& origin,
                                  const Library& user, const std::string& name, std::string* path) const {
  for (const std::string& folder : folders) {
    std::string place = with_origin(folder, origin) + "/" + name;
    if (!place.starts_with('/') && machine_ == nullptr) continue;
    place = fs::absolute(place);
    if (const Library* const found = libraries_.at(place, user)) {
      if (path != nullptr) *path = place;
      return found;
    }
  }
  return nullptr;
}

LibraryList Loader::on_own_path(const Library& user, const std::string& name) const {
  LibraryList found;
  for (const std::string& folder : user.linkage->runpath.value_or(user.linkage->rpath)) {
    const Library* const library = in_folders({folder}, folder_of_path(user.path), user, name);
    if (library != nullptr && std::ranges::count(found, library) == 0) found.push_back(library);
  }
  return found;
}

const Library* Loader::on_system_path(const Library& user, const std::string& name) const {
  if (!libraries_.is_complete()) return nullptr;
  if (const Library* const found = in_folders(library_path_, "", user, name)) return found;
  for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry) {
    if (const Library* const found = libraries_.at(entry->second, user)) return found;
  }
  return in_folders(default_folders(user.inventory->machine), "", user, name);
}

std::string alternative_key(const Library& library) {
  std::string name = fs::path(library.path).filename();
  std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0; });
  return library.wheel + folder_of_path(library.path) + "/" + name;
}

}  // namespace matrix::package
