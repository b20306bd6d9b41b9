#include "matrix/builder/project/own_toolkit.hpp"

#include <elf.h>
#include <fmt/ranges.h>

#include "core/binary/host/elf.hpp"
#include "core/system/mapped_file.hpp"
#include "matrix/builder/build_runner.hpp"

namespace matrix::builder {
namespace {

bool is_within(const fs::path& path, const fs::path& folder) {
  return path.string().starts_with(folder.string() + "/");
}

bool is_foreign(const fs::path& file, const provision::Tree& tree, const fs::path& store) {
  std::error_code missing;
  const fs::path real = fs::weakly_canonical(file, missing);
  return !is_within(real, store) &&
         std::ranges::none_of(tree.outside, [&](const fs::path& folder) { return is_within(real, folder); });
}

// A folder such as /usr/bin stays, since the build needs what else it holds. The cell's own comes before it.
std::string without_toolkits(const std::string& variable, const char* mark, const char* needed,
                             const provision::Tree& cuda) {
  auto folders = split(environment_variable(variable).value_or(""), ':');
  std::erase_if(folders, [&](const fs::path& folder) {
    std::error_code unreadable;
    return !cuda.empty() && fs::exists(folder / mark, unreadable) &&
           !fs::exists(folder / needed, unreadable) && is_foreign(folder / mark, cuda, cuda.home);
  });
  return fmt::to_string(fmt::join(folders, ":"));
}

// A library that came from outside because its axis is missing, or that no toolkit has, is a finding instead.
const provision::Tree* tree_that_must_hold(const NvidiaLibrary& library, const provision::CellTrees& trees) {
  const provision::Tree& tree = trees.of(library);
  return tree.empty() || (library.separate && tree.shared_files_of(library).empty()) ? nullptr : &tree;
}

const NvidiaLibrary* owner_of_file(const std::string& name) {
  if (name == "cuda_runtime_api.h") return &library_named(name_of(plan::Component::cuda));
  if (!name.starts_with("lib")) return nullptr;
  for (const auto& library : library_table().libraries) {
    if (library.has_file(name)) return &library;
  }
  return nullptr;
}

[[noreturn]] void fail_foreign(const std::string& evidence, const provision::Tree& tree) {
  throw InputError("{}, which is not of this cell's {} {}; let the build find its toolkit through {}",
                   evidence, plan::title_of(tree.component), tree.version,
                   tree.component == plan::Component::cuda ? "CUDA_HOME or CMake" : "CUDNN_ROOT or CMake");
}

std::vector<std::string> dynamic_values(const fs::path& file, std::initializer_list<int64_t> tags) {
  if (!binary::is_elf_file(file)) return {};
  const MappedFile mapped(file);
  const binary::ElfFile elf(mapped.bytes());
  std::vector<std::string> values;
  for (const int64_t tag : tags) {
    for (const auto text : elf.dynamic_strings(tag)) append(values, split(text, ':'));
  }
  return values;
}

bool has_file_named(const std::vector<ShippedPath>& files, const std::string& name) {
  return std::ranges::any_of(files,
                             [&](const ShippedPath& file) { return fs::path(file.name).filename() == name; });
}

}  // namespace

Variables host_variables(const provision::Tree& cuda) {
  Variables variables = {
      {"PATH", without_toolkits("PATH", "nvcc", "python3", cuda)},
      {"LD_LIBRARY_PATH", without_toolkits("LD_LIBRARY_PATH", "libcudart.so", "libstdc++.so.6", cuda)}};
  for (const char* name :
       {"HOME", "CC", "PKG_CONFIG_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "PYENV_ROOT", "PYENV_VERSION"})
    variables[name] = environment_variable(name).value_or("");
  return variables;
}

void check_build_records(const fs::path& work, fs::file_time_type started, const provision::CellTrees& trees,
                         const fs::path& store) {
  if (trees.cuda.empty()) return;
  fs::recursive_directory_iterator entry(work, fs::directory_options::skip_permission_denied);
  for (; entry != fs::recursive_directory_iterator(); ++entry) {
    const fs::path& record = entry->path();
    const bool is_record =
        record.extension() == ".d" || record.filename() == "link.txt" || record.filename() == "build.ninja";
    // One that is older than the build came with the source.
    if (!is_record || entry->is_symlink() || !entry->is_regular_file() || entry->last_write_time() < started)
      continue;
    const std::string text = replace_all(replace_all(read_file(record), "$:", ":"), "\n", " ");
    for (const fs::path file : split(text, ' ')) {
      const NvidiaLibrary* const owner = file.is_absolute() ? owner_of_file(file.filename()) : nullptr;
      const provision::Tree* const tree = owner != nullptr ? tree_that_must_hold(*owner, trees) : nullptr;
      if (tree != nullptr && is_foreign(file, *tree, store))
        fail_foreign("the build used " + file.string(), *tree);
    }
  }
}

void check_binaries(const std::vector<ShippedPath>& own, const provision::CellTrees& trees,
                    const fs::path& store) {
  for (const ShippedPath& binary : own) {
    for (const auto& soname : dynamic_values(binary.file, {DT_NEEDED})) {
      const NvidiaLibrary* const owner = library_of_shared(soname);
      const provision::Tree* const tree = owner != nullptr ? tree_that_must_hold(*owner, trees) : nullptr;
      if (tree == nullptr) continue;
      const provision::SharedLibrary* const cells = tree->library(library_stem(soname));
      // An installed toolkit may hold more than the cell was given.
      if (cells == nullptr ? tree->outside.empty() : cells->soname != soname)
        fail_foreign(fmt::format("{} needs {}", binary.name, soname), *tree);
      for (const fs::path folder : dynamic_values(binary.file, {DT_RPATH, DT_RUNPATH})) {
        std::error_code unreadable;
        if (!folder.is_absolute() || !fs::exists(folder / soname, unreadable)) continue;
        if (!is_foreign(folder / soname, *tree, store)) break;
        fail_foreign(fmt::format("{} would load {}", binary.name, (folder / soname).string()), *tree);
      }
    }
  }
}

std::vector<Problem> uncounted_libraries(const BuiltCell& built) {
  std::vector<Problem> findings;
  for (const ShippedPath& binary : built.shipped) {
    if (binary.library != "payload") continue;
    for (const auto& soname : dynamic_values(binary.file, {DT_NEEDED})) {
      const auto& table = library_table().libraries;
      const auto owner = std::ranges::find_if(table, [&](const NvidiaLibrary& library) {
        return library.has_shared(soname) ||
               (!library.prefix.empty() && soname.starts_with("lib" + library.prefix));
      });
      if (owner == table.end() || has_file_named(built.shipped, soname) ||
          std::ranges::count(built.dropped, soname) > 0)
        continue;
      const bool lacks_axis = (owner->component == "cuda" ? built.cuda_version : built.cudnn_version).empty();
      findings.push_back(
          {.kind = "uncounted-library",
           .summary = fmt::format("{} needs {}, which no size here counts", binary.name, soname),
           .cause = fmt::format("The build took {} from outside the cell", owner->title),
           .remedy = lacks_axis && owner->has_shared(soname)
                         ? fmt::format("Add the axis '{}'", owner->component)
                     : owner->link && owner->has_shared(soname) && !built.link.has(owner->name)
                         ? fmt::format("Add {} to the project's 'libraries'", owner->name)
                         : "Copy it in the build, and add it to 'artifacts'",
           .files = {binary.name}});
    }
  }
  return findings;
}

}  // namespace matrix::builder
