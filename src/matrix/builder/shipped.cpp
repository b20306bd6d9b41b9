#include "matrix/builder/shipped.hpp"

#include <fmt/ranges.h>

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/elf.hpp"

namespace matrix::builder {
namespace {

// "cnn" stands for cuDNN 8's cnn_infer and cnn_train together.
bool is_part(const provision::SharedLibrary& library, const std::string& part) {
  return (name_for_drop(library.soname).value_or("") + "_").starts_with(part + "_");
}

bool is_dropped(const provision::SharedLibrary& library, const LinkProfile& profile) {
  return std::ranges::any_of(profile.drop, [&](const std::string& part) { return is_part(library, part); });
}

class Closure {
 public:
  Closure(const provision::CellTrees& trees, const LinkProfile& profile) : trees_(trees), profile_(profile) {}

  void follow(const provision::SharedLibrary& library) {
    for (const auto& soname : library.needed) {
      add(library_stem(soname));
      const provision::SharedLibrary* const found = trees_.cuda.library(library_stem(soname));
      if (found != nullptr && found->soname != soname) {
        throw plan::Unavailable("{} was built for another CUDA: it needs {}, and CUDA {} has {}",
                                library.soname, soname, trees_.cuda.version, found->soname);
      }
    }
    for (const auto& name : library.named) {
      const NvidiaLibrary* const owner = library_of_shared(name);
      if (owner != nullptr && owner->opened) add(library_stem(name));
    }
  }

  const std::map<std::string, ShippedPath>& files() const { return files_; }

 private:
  void add(const std::string& stem) {
    const NvidiaLibrary* const owner = library_of_shared(stem);
    if (owner == nullptr) return;
    const provision::Tree& tree = trees_.of(*owner);
    const provision::SharedLibrary* const library = tree.library(stem);
    if (library == nullptr || files_.contains(stem) || is_dropped(*library, profile_)) return;
    // What only other libraries open counts as part of the toolkit.
    const bool has_mode =
        owner->link && (profile_.has(owner->name) || !owner->opened || !owner->on_request());
    files_[stem] = {library->soname, has_mode ? owner->name : owner->component, library->file};
    follow(*library);
    if (owner->has_part(stem)) return;
    for (const auto& part : tree.libraries) {
      if (owner->has_part(part.stem())) add(part.stem());
    }
  }

  const provision::CellTrees& trees_;
  const LinkProfile& profile_;
  std::map<std::string, ShippedPath> files_;
};

}  // namespace

void check_drops(const provision::CellTrees& trees, const LinkProfile& profile) {
  for (const auto& part : profile.drop) {
    if (is_toolkit_library(part)) continue;
    const NvidiaLibrary& whole = library_of_drop(part);
    const provision::Tree& tree = trees.of(whole);
    if (tree.empty())
      throw plan::Unavailable("there is no {} axis, and so no sub-library '{}' to drop", whole.component,
                              part);
    if (std::ranges::any_of(tree.libraries, [&](const auto& library) { return is_part(library, part); }))
      continue;
    std::vector<std::string> parts;
    for (const auto& library : tree.libraries) {
      if (const auto name = name_for_drop(library.soname)) parts.push_back(*name);
    }
    throw plan::Unavailable("{} {} has no sub-library '{}' to drop; {}", whole.title, tree.version, part,
                            spelling_hint(part, parts));
  }
}

std::vector<ShippedPath> shipped_files(Store& store, std::vector<ShippedPath> own,
                                       const provision::CellTrees& trees, const LinkProfile& profile) {
  check_drops(trees, profile);
  Closure closure(trees, profile);
  for (const auto& binary : own) {
    if (!binary::is_elf_file(binary.file)) continue;
    const auto section = store.remember(measure_of("dependencies", {binary.file}),
                                        [&] { return binary::read_dynamic_section(binary.file); });
    provision::SharedLibrary library{binary.name, binary.file, section.needed, section.named};
    // A static library holds its own shared library's name.
    std::erase_if(library.named, [&](const std::string& name) {
      const NvidiaLibrary* const owner = library_of_shared(name);
      return owner != nullptr && profile.mode(owner->name) != LinkMode::dynamic;
    });
    closure.follow(library);
  }
  // The team's own copy of a library, as in a wheel, stands for the cell's.
  std::set<fs::path> names;
  for (const auto& file : own) names.insert(fs::path(file.name).filename());
  for (const auto& [stem, file] : closure.files()) {
    if (!names.contains(file.name)) own.push_back(file);
  }
  return own;
}

std::vector<std::string> dropped_libraries(const provision::CellTrees& trees, const LinkProfile& profile) {
  std::vector<std::string> sonames;
  for (const provision::Tree* tree : {&trees.cudnn, &trees.cuda}) {
    for (const auto& library : tree->libraries) {
      if (is_dropped(library, profile)) sonames.push_back(library.soname);
    }
  }
  return sonames;
}

fs::path gather(Store& store, const std::string& label, const std::vector<ShippedPath>& files) {
  Recipe recipe{"shipped", label};
  for (const auto& file : files) recipe.inputs[file.name] = file.file;
  const auto link_all = [&](const fs::path& entry) {
    for (const auto& file : files) {
      fs::create_directories((entry / "lib" / file.name).parent_path());
      fs::create_symlink(file.file, entry / "lib" / file.name);
    }
  };
  return store.obtain(recipe, link_all) / "lib";
}

}  // namespace matrix::builder
