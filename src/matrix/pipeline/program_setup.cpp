#include "matrix/pipeline/program_setup.hpp"

#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "core/binary/host/dynamic_section.hpp"
#include "matrix/builder/program_build.hpp"
#include "matrix/pipeline/measure.hpp"
#include "package/loading/dependencies.hpp"

namespace matrix::pipeline {
namespace {

using plan::Component;

// From "nvidia_cudnn_cu12-9.1.0" or "nvidia-cuda-runtime-13.0.96". 0 if it tells none.
int cuda_of_package(const std::string& name_and_version) {
  static const RE2 form(
      R"((?:nvidia.(?:cudnn|cublas|cuda.runtime)(?:.cu|-)|cupy.cuda|jax.cuda)(1[1-9])\D.*)");
  int major = 0;
  return RE2::FullMatch(name_and_version, form, &major) ? major : 0;
}

int cuda_of_python(const std::optional<workload::Python>& python) {
  for (const std::string& folder : python ? python->folders : std::vector<std::string>()) {
    int newest = 0;
    if (!fs::is_directory(folder)) continue;
    for (const fs::path& entry : list_folder(folder))
      newest = std::max(newest, cuda_of_package(entry.filename()));
    if (newest > 0) return newest;
  }
  return 0;
}

int cuda_of_binary(const fs::path& file) {
  if (!binary::is_elf_file(file)) return 0;
  binary::DynamicSection section = binary::read_dynamic_section(file);
  builder::append(section.needed, section.named);
  for (const std::string& name : section.needed) {
    if (const int major = package::cuda_of_library(name); major > 0) return major;
  }
  return 0;
}

// cuDNN has the same SONAME for each CUDA, but names the cuBLAS that it opens.
int cuda_of_copy(Component component, const provision::Installed& copy) {
  if (component == Component::cuda) return copy.version.part(0);
  for (const auto& [place, file] : provision::files_in_folder(component, copy.folder)) {
    if (const int major = matches_glob("lib/libcudnn_adv*.so*", place) ? cuda_of_binary(file) : 0; major > 0)
      return major;
  }
  return 0;
}

// The program's own come first, and then the newest.
std::vector<provision::Installed> copies_of(Component component,
                                            const std::vector<std::string>& package_folders, int cuda_major) {
  std::vector<provision::Installed> copies;
  for (const fs::path packages :
       component == Component::cudnn ? package_folders : std::vector<std::string>()) {
    const fs::path folder = packages / "nvidia/cudnn";
    const Version version =
        provision::header_version(component, provision::files_in_folder(component, folder));
    if (!version.parts.empty()) copies.push_back({version, folder});
  }
  const std::vector<provision::Installed> installed = provision::find_installed(component);
  copies.insert(copies.end(), installed.rbegin(), installed.rend());
  std::erase_if(copies, [&](const provision::Installed& copy) {
    const int own = cuda_of_copy(component, copy);
    return own != 0 && cuda_major != 0 && own != cuda_major;
  });
  return copies;
}

provision::Tree tree_in(const provision::Installed& copy, Component component, Store& store) {
  plan::SourceSpecs sources;
  sources.set(component, copy.version.text(), {plan::SourceKind::path, {copy.folder}});
  return provision::Provisioner(store, sources, {}).provide({.request = {component, copy.version.text()}});
}

int cuda_of_cell(const plan::Cell& cell) {
  return cell.program_cuda.value_or(Version::of(cell.value("cuda")).part(0));
}

void add_packages(const CellPackages::Installed& packages, Size& size) {
  ShippedFile all{.name = "Python packages", .library = "payload"};
  for (const fs::path& file : list_files_below(packages.environment)) {
    if (file.extension() != ".pyc") all.bytes += fs::file_size(file);
  }
  all.bytes_by_section = all.bytes_by_sm = {{"[package]", all.bytes}};
  all.deflated_bytes = packages.download_bytes > 0 ? packages.download_bytes : all.bytes;
  size.shipped_bytes += all.bytes;
  size.deflated_bytes += all.deflated_bytes;
  size.files.push_back(std::move(all));
}

int cuda_of_command(const Program& program, const std::optional<workload::Python>& python) {
  const std::string& first = program.command.at(0);
  if (const auto file =
          find_program(contains(first, "/") ? (fs::path(program.folder) / first).string() : first)) {
    if (const int major = cuda_of_binary(*file); major > 0) return major;
  }
  if (const int major = cuda_of_python(python); major > 0) return major;
  const std::vector<provision::Installed> toolkits = provision::find_installed(Component::cuda);
  return toolkits.empty() ? 0 : toolkits.back().version.part(0);
}

}  // namespace

int cuda_of_program(const Program& program) {
  return cuda_of_command(program, workload::python_of(program.command, program.folder));
}

ProgramSetup::ProgramSetup(const plan::MatrixFile& matrix, const PlanOptions& options, Store& store)
    : matrix_(matrix),
      options_(options),
      store_(store),
      python_(workload::python_of(matrix.program.value().command, matrix.program->folder)) {}

void ProgramSetup::resolve(std::vector<plan::Cell>& cells, CellPackages& packages,
                           provision::Provisioner& provisioner) const {
  const int own_cuda = cuda_of_command(matrix_.program.value(), python_);
  const auto python = [&] {
    if (!python_) throw plan::Unavailable("its packages need python3, which is not on the PATH");
    return builder::PythonBuild{python_->version, python_->glibc};
  };
  std::map<std::pair<Component, std::string>, std::set<int>> wanted;
  for (plan::Cell& cell : cells) {
    plan::attempt(cell, [&] {
      int cuda = 0;
      for (const auto& package : matrix_.requirements.empty() ? std::vector<provision::OfferedFile>()
                                                              : packages.resolve_requirements(cell, python()))
        cuda = std::max(cuda, cuda_of_package(package.name + "-" + package.version));
      if (!cell.axes.contains("cuda")) cell.program_cuda = cuda > 0 ? cuda : own_cuda;
      if (std::ranges::any_of(cell.axes,
                              [](const auto& axis) { return plan::library_of_axis(axis.first) != nullptr; }))
        packages.resolve_libraries(cell, cuda_of_cell(cell), python());
      for (const Component component : {Component::cuda, Component::cudnn}) {
        if (cell.axes.contains(name_of(component)))
          wanted[{component, cell.value(name_of(component))}].insert(cuda_of_cell(cell));
      }
    });
  }
  // A lock file is for other machines too, which have other copies.
  if (options_.provision.lock_file) return;
  for (const auto& [version, majors] : wanted) {
    const auto& [component, typed] = version;
    if (majors.size() > 1 || provisioner.sources().find(component, typed).kind != plan::SourceKind::automatic)
      continue;
    for (const provision::Installed& copy :
         copies_of(component, python_ ? python_->folders : std::vector<std::string>(), *majors.begin())) {
      if (!copy.version.starts_with(Version::of(typed).first(3))) continue;
      provisioner.sources().set(component, typed, {plan::SourceKind::path, {copy.folder}});
      break;
    }
  }
}

provision::Tree ProgramSetup::own_cudnn(const plan::Cell& cell, const fs::path& environment) {
  const auto folders = !environment.empty() ? std::vector{environment.string()}
                       : python_            ? python_->folders
                                            : std::vector<std::string>();
  const auto copies = copies_of(Component::cudnn, folders, cuda_of_cell(cell));
  return copies.empty() ? provision::Tree() : tree_in(copies.front(), Component::cudnn, store_);
}

provision::Tree ProgramSetup::tree_at_hand(Component component, int cuda_major) {
  const auto copies = copies_of(component, {}, cuda_major);
  if (!copies.empty()) return tree_in(copies.front(), component, store_);
  if (cuda_major == 0) throw plan::Unavailable("it is not known which CUDA the program uses");
  const bool toolkit = component == Component::cuda;
  const std::scoped_lock lock(mutex_);
  return provision::Provisioner(store_, {}, {options_.provision.network})
      .provide(
          {.request = {component, toolkit ? std::to_string(cuda_major) : "9", toolkit ? 0 : cuda_major}});
}

BuiltCell ProgramSetup::build(const plan::Cell& cell, provision::CellTrees trees,
                              const CellPackages::Installed& packages, CellResult& result, std::string& log) {
  const auto is_part_of_cudnn = [](const std::string& value) {
    return value != "none" && !std::ranges::all_of(split(value, '+'), is_toolkit_library);
  };
  const auto drops = std::ranges::find(matrix_.axes, plan::drop_axis, &plan::Axis::name);
  // Every cell then has the program's own cuDNN as its library, so that their sizes compare.
  if (trees.cudnn.empty() && drops != matrix_.axes.end() &&
      std::ranges::any_of(drops->values, is_part_of_cudnn)) {
    trees.cudnn = own_cudnn(cell, packages.environment);
    result.provenance.cudnn_version = trees.cudnn.version;
  }
  BuiltCell built = builder::gather_program(store_, cell, matrix_.program.value(), trees, packages.libraries);
  // One CUDA beside cuDNN only chooses cuDNN's build, so the program need not load it.
  const auto cuda = std::ranges::find(matrix_.axes, "cuda", &plan::Axis::name);
  if (cuda != matrix_.axes.end() && cuda->values.size() == 1 && !cell.value("cudnn").empty())
    built.program.value().swapped.erase("cuda");
  built.python_folder = packages.environment;
  measure_cell(store_, built, matrix_, result);
  if (!packages.environment.empty()) add_packages(packages, result.size.value());
  if (options_.sizes_only) return built;
  try {
    if (trees.cuda.empty()) trees.cuda = tree_at_hand(Component::cuda, cuda_of_cell(cell));
    if (trees.cudnn.empty()) trees.cudnn = own_cudnn(cell, packages.environment);
    if (trees.cudnn.empty())
      trees.cudnn = tree_at_hand(Component::cudnn, Version::of(trees.cuda.version).part(0));
    const HostBackend host;
    builder::BuildRunner builder(store_, host, {}, options_.rebuild);
    built.tools_folder = builder::build_replay_tools(builder, trees);
    log = builder.log();
  } catch (const std::exception& error) {
    built.program->cannot_replay = without_credentials(
        fmt::format("the tools to replay its calls could not be built: {}", error.what()));
    spdlog::warn("{}: {}", cell.id, built.program->cannot_replay);
  }
  return built;
}

}  // namespace matrix::pipeline
