#include "matrix/builder/program_build.hpp"

#include "core/binary/host/dynamic_section.hpp"
#include "core/suite/suite.hpp"
#include "matrix/builder/reproducer.hpp"
#include "matrix/builder/shipped.hpp"
#include "matrix/builder/toolchain.hpp"
#include "workload/program/python.hpp"

namespace matrix::builder {
namespace {

// The profiler must match the tracer's and the program's own, and nothing of a program's work runs in the
// rest.
bool is_tool(const std::string& soname) {
  const std::string stem = library_stem(soname);
  return stem == "libcupti" || stem == "libnvvm" || stem == "libnvToolsExt";
}

std::vector<ShippedPath> libraries_in_wheel(const NvidiaLibrary& library, const fs::path& packages) {
  std::vector<ShippedPath> files;
  for (const fs::path& folder : workload::nvidia_folders_in({packages})) {
    for (const fs::path& file : list_folder(folder)) {
      if (!library.has_shared(file.filename()) || !binary::is_elf_file(file)) continue;
      const std::string soname = binary::read_dynamic_section(file).soname;
      if (!soname.empty()) files.push_back({soname, library.name, file});
    }
  }
  if (files.empty())
    throw plan::Unavailable("the package of {} holds none of its shared libraries", library.title);
  return files;
}

}  // namespace

BuiltCell gather_program(Store& store, const plan::Cell& cell, const Program& program,
                         const provision::CellTrees& trees, const std::map<std::string, fs::path>& wheels) {
  check_drops(trees, cell.link);
  BuiltCell built{.id = cell.id,
                  .cuda_version = trees.cuda.version,
                  .cudnn_version = trees.cudnn.version,
                  .link = cell.link,
                  .dropped = dropped_libraries(trees, cell.link),
                  .program = program};
  for (const std::string& name : cell.link.drop) {
    for (const std::string& stem : library_of_drop(name).shared) {
      if (name_for_drop(stem) == name) built.dropped.push_back(stem + ".so");
    }
  }
  // By stem, so that a library's own axis wins over the toolkit's.
  std::map<std::string, std::pair<std::string, ShippedPath>> files;
  for (const provision::Tree* tree : {&trees.cuda, &trees.cudnn}) {
    for (const provision::SharedLibrary& library : tree->libraries) {
      const NvidiaLibrary* const owner = library_of_shared(library.soname);
      if (owner != nullptr && !is_tool(library.soname))
        files[library.stem()] = {name_of(tree->component), {library.soname, owner->name, library.file}};
    }
  }
  for (const auto& [axis, packages] : wheels) {
    for (const ShippedPath& file : libraries_in_wheel(library_named(axis), packages))
      files[library_stem(file.name)] = {axis, file};
  }
  for (const std::string& name : built.dropped) files.erase(library_stem(name));
  for (const auto& [stem, entry] : files) {
    built.program->swapped[entry.first].push_back(entry.second.name);
    built.shipped.push_back(entry.second);
  }
  built.program->environment = axis_variables(cell.axes);
  built.library_folder = gather(store, cell.id, built.shipped);
  return built;
}

fs::path build_replay_tools(BuildRunner& builder, const provision::CellTrees& trees) {
  const plan::Cell cell{.id = "replay"};
  Provenance unused;
  PayloadLink link = compile_payload(builder, cell, trees, {}, all_payload_parts(), unused);
  std::vector<ShippedPath> files = link_payload(builder, cell, trees, link).shipped;
  for (ShippedPath& file : files) file.name = fs::path(replay_folder) / file.name;
  for (const fs::path& file : list_folder(build_runner(builder, trees.cuda))) {
    if (file.filename() == "runner" || fs::is_symlink(file))
      files.push_back({file.filename(), "payload", file});
  }
  return gather(builder.store(), cell.id, files);
}

}  // namespace matrix::builder
