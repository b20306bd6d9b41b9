#include "package/loading/libraries.hpp"

#include <re2/re2.h>

#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"

namespace matrix::package {
namespace {

constexpr std::string_view made_up_folder = "/[input]/lib/python/site-packages/";

// Windows does not tell capitals from small letters.
std::string file_key(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return is_dll_name(name) ? lower(name) : name;
}

// The path of a file of the package, and what stands before its name if it lies in a wheel.
std::pair<std::string, std::string> place_of(const binary::Package& package, const std::string& name) {
  for (const auto& [prefix, file] : package.wheels) {
    if (!name.starts_with(prefix)) continue;
    static const RE2 installed_with_rest(R"(^[^/]+\.data/(platlib|purelib)/)");
    std::string path = name.substr(prefix.size());
    RE2::Replace(&path, installed_with_rest, "");
    return {std::string(made_up_folder) + path, file};
  }
  if (!package.layers.empty()) return {"/" + name, ""};
  if (!package.root.empty()) return {package.root / name, ""};
  std::error_code absent;
  const fs::path real =
      package.dependencies_known && !name.starts_with('/') ? fs::path() : fs::canonical(name, absent);
  return {real.empty() ? std::string(made_up_folder) + binary::tree_path(name) : real.string(), ""};
}

}  // namespace

Libraries::Libraries(const binary::Package& package, const Context& context)
    : machine_(context.machine), complete_(machine_ != nullptr || !package.layers.empty()) {
  add(package, Library::Origin::input);
  inputs_ = all_;
  if (context.dependencies != nullptr) add(*context.dependencies, Library::Origin::dependency);
  const auto offer = [&](const std::string& name, const Library* library) {
    if (!name.empty() && std::ranges::count(by_name_[name], library) == 0) by_name_[name].push_back(library);
  };
  for (const Library* library : all_) {
    offer(file_key(library->path), library);
    offer(library->inventory->host.soname, library);
  }
  for (const auto& [link, target] : links_) {
    if (const auto found = by_path_.find(without_links(link)); found != by_path_.end())
      offer(file_key(link), found->second.back());
  }
}

void Libraries::add(const binary::Package& package, Library::Origin origin) {
  const binary::InstalledPackages& own = package.installed;
  installed_.present.insert(own.present.begin(), own.present.end());
  installed_.required.insert(own.required.begin(), own.required.end());
  has_python_ = has_python_ || !own.present.empty() || !own.required.empty();
  for (const binary::PackageFile& file : package.files) {
    has_python_ = has_python_ || file.name.ends_with(".py");
    if (!file.linkage && file.loading_script.empty()) continue;
    const auto claimed = own.owners.find(file.name);
    const std::string owner = claimed == own.owners.end() ? "" : claimed->second;
    if (!file.linkage) {
      scripts_[owner] += file.loading_script;
      continue;
    }
    const binary::Inventory& inventory = package.binaries[file.binary.value()];
    const auto [path, wheel] = place_of(package, file.name);
    all_.push_back(&libraries_.emplace_back(Library{inventory.name, path, &*file.linkage, &inventory, origin,
                                                    owner, wheel, file.in_inner_package}));
    by_path_[path].push_back(all_.back());
  }
  for (const auto& [link, target] : package.links) {
    const std::string from = place_of(package, link).first;
    if (const std::string to = place_of(package, target).first; to != from) links_[from] = to;
  }
}

std::string_view Libraries::loading_scripts(const std::string& owner) const {
  const auto found = scripts_.find(owner);
  return found == scripts_.end() ? std::string_view() : found->second;
}

std::string Libraries::without_links(const std::string& path) const {
  constexpr int most_links = 40;
  std::vector<std::string> rest = split(path, '/');
  std::ranges::reverse(rest);
  std::string done;
  for (int links = 0; !rest.empty();) {
    const std::string part = std::move(rest.back());
    rest.pop_back();
    if (part == "..") done.resize(done.empty() ? 0 : done.rfind('/'));
    if (part == "." || part == "..") continue;
    const auto link = links_.find(done += "/" + part);
    if (link == links_.end() || ++links > most_links) continue;
    std::ranges::reverse_copy(split(link->second, '/'), std::back_inserter(rest));
    done.clear();
  }
  return done;
}

const Library* Libraries::on_this_machine(const fs::path& path) const {
  std::error_code absent;
  const fs::path real = fs::canonical(path, absent);
  if (machine_ == nullptr || absent || !fs::is_regular_file(real)) return nullptr;
  const auto [place, is_new] = by_path_.try_emplace(real);
  if (!is_new) return place->second.empty() ? nullptr : place->second.back();
  try {
    const MappedFile file(real);
    const binary::ElfFile elf(file.bytes());
    const auto& [inventory, linkage] = read_.emplace_back(
        binary::read_inventory(file.bytes(), real, binary::Depth::survey), binary::read_linkage(elf));
    return place->second.emplace_back(
        &libraries_.emplace_back(Library{real, real, &linkage, &inventory, Library::Origin::machine}));
  } catch (const InputError&) {
    // The loader passes over a file for another system too.
    return nullptr;
  }
}

const Library* Libraries::at(const std::string& path, const Library& user) const {
  const auto known = by_path_.find(without_links(path));
  const Library* found = nullptr;
  if (known == by_path_.end()) {
    found = machine_ == nullptr ? nullptr : on_this_machine(path);
  } else {
    // Of two wheels with one path, the user's own counts, and else the later.
    for (const Library* library : known->second) {
      if (found == nullptr || found->wheel != user.wheel) found = library;
    }
  }
  return found != nullptr && found->inventory->machine == user.inventory->machine ? found : nullptr;
}

LibraryList Libraries::named(const std::string& name, const Library& user) const {
  const auto known = by_name_.find(file_key(name));
  LibraryList found = known == by_name_.end() ? LibraryList() : known->second;
  std::erase_if(found, [&](const Library* other) {
    return other == &user || other->inventory->machine != user.inventory->machine ||
           (complete_ && other->packed && !user.packed);
  });
  const auto is_own = [&](const Library* other) {
    return other->owner == user.owner && other->wheel == user.wheel;
  };
  if (std::ranges::any_of(found, is_own)) std::erase_if(found, std::not_fn(is_own));
  return found;
}

}  // namespace matrix::package
