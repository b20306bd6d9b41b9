#include "matrix/builder/project/project_build.hpp"

#include <fmt/ranges.h>

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/elf.hpp"
#include "core/binary/inventory.hpp"
#include "core/formats/package_reader.hpp"
#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "core/system/parallel.hpp"
#include "core/system/remove_tree.hpp"
#include "link/coverage/coverage.hpp"
#include "matrix/builder/project/artifacts.hpp"
#include "matrix/builder/project/build_requirements.hpp"
#include "matrix/builder/project/own_toolkit.hpp"
#include "matrix/builder/project/project_files.hpp"
#include "matrix/builder/project/wheel_import.hpp"
#include "matrix/builder/shipped.hpp"
#include "matrix/builder/toolchain.hpp"
#include "matrix/builder/vendor/relink.hpp"
#include "matrix/builder/vendor/vendor_link.hpp"
#include "matrix/plan/build_axes.hpp"
#include "matrix/plan/project_survey.hpp"
#include "workload/program/python.hpp"

namespace matrix::builder {
namespace {

// The newest that the nvcc of CUDA 11.4 to 11.8 accepts.
constexpr const char* compiler_for_cuda_11 = "g++-11";

bool is_cuda_11(const plan::Cell& cell) {
  return Version::of(cell.value("cuda")).part(0) == 11;
}

// These reach a build, and not its key: they change where and how fast it works, but not what it makes.
Variables neutral_variables(bool in_container) {
  Variables variables;
  for (const char* name : {"CMAKE_BUILD_PARALLEL_LEVEL", "MAX_JOBS"})
    variables[name] = environment_variable(name).value_or(std::to_string(usable_cores()));
  for (const char* name : {"TMPDIR", "CCACHE_DIR", "SSL_CERT_FILE", "http_proxy", "https_proxy", "no_proxy",
                           "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}) {
    if (!in_container) variables[name] = environment_variable(name).value_or("");
  }
  return variables;
}

Variables shell_variables(const BuildRunner& builder, const plan::ProjectSpec& project,
                          const provision::Tree& cuda) {
  Variables variables = builder.in_container() ? Variables() : host_variables(cuda);
  for (const auto& name : project.environment)
    variables.emplace(name, environment_variable(name).value_or(""));
  return variables;
}

Variables pip_variables(const ProjectInputs& inputs, const fs::path& work) {
  const fs::path& wheels = inputs.wheels.empty() ? work : inputs.wheels;
  if (inputs.wheels.empty() && inputs.python_folder.empty()) return {};
  return {{"PIP_NO_INDEX", "1"},
          {"PIP_FIND_LINKS", "file://" + replace_all(replace_all(wheels.string(), "%", "%25"), " ", "%20")},
          {"PIP_CONFIG_FILE", "/dev/null"},
          {"PIP_NO_CACHE_DIR", "1"},
          // To pip, 0 here turns the isolation off.
          {"PIP_NO_BUILD_ISOLATION", inputs.python_folder.empty() ? "" : "0"},
          // Otherwise pip holds the build's output back until it fails.
          {"PIP_VERBOSE", "1"},
          // scikit-build-core would build in a temporary folder, which could be neither checked nor kept.
          {"SKBUILD_BUILD_DIR", work / "matrix-skbuild"}};
}

// From setuptools 75.7 on, these variables take the place of Python's own flags, -O3 among them.
constexpr const char* keeping_pythons_flags =
    R"(matrix_flags=$(python3 -c 'import sysconfig; print(sysconfig.get_config_var("CFLAGS"))')
[ -z "$CFLAGS" ] || CFLAGS="$matrix_flags $CFLAGS"
[ -z "$CXXFLAGS" ] || CXXFLAGS="$matrix_flags $CXXFLAGS"
)";

bool compiles_with_setuptools(const plan::ProjectSpec& project, const fs::path& source) {
  const fs::path folder = python_folder(project, source);
  const auto text_of = [&](const char* name) {
    return fs::exists(folder / name) ? lower(read_file(folder / name)) : "";
  };
  const std::string setup = text_of("setup.py");
  const bool runs_cmake =
      contains(setup, "\"cmake") || contains(setup, "'cmake") || contains(setup, "skbuild");
  return project.makes_wheel() && !runs_cmake &&
         (!setup.empty() || contains(text_of("pyproject.toml"), "setuptools.build_meta"));
}

// PyTorch's headers include those of libraries that the project itself never names.
void prepare_for_pytorch(const fs::path& packages, const fs::path& entry, Toolchain& toolchain) {
  toolchain.files["python/sitecustomize.py"] = read_file(asset("data/python/sitecustomize.py"));
  toolchain.environment["PYTHONPATH"] = entry / "python";
  toolchain.environment.emplace("FORCE_CUDA", "1");
  for (const fs::path& folder : workload::nvidia_folders_in({packages}))
    toolchain.environment["CPLUS_INCLUDE_PATH"] += ":" + (folder.parent_path() / "include").string();
}

fs::path run_build(BuildRunner& builder, const plan::Cell& cell, const plan::ProjectSpec& project,
                   const ProjectInputs& inputs, const provision::CellTrees& trees,
                   const std::function<Toolchain(const fs::path&)>& toolchain_for) {
  const Toolchain anywhere = toolchain_for("");
  const Variables shell = shell_variables(builder, project, trees.cuda);
  const std::string script =
      (compiles_with_setuptools(project, inputs.source) ? keeping_pythons_flags : "") + project.script;
  const Recipe recipe{
      "projects",
      "project",
      {{"source", inputs.source},
       {"command", script},
       {"build requirements", inputs.python_folder.empty() ? inputs.wheels : inputs.python_folder},
       {"kept files", json_text(Json{project.artifacts, project.benchmark_files}, -1)},
       {"environment", json_text(as_json(anywhere.environment), -1)},
       // They may hold a password.
       {"shell's variables", sha256(json_text(as_json(shell), -1))},
       {"toolchain", json_text(as_json(anywhere.files), -1)},
       {"linker", builder.linker_version(cell.value("linker"))}}};
  return builder.step(recipe, [&](const fs::path& entry, const BuildRunner::Run& run) {
    const fs::path work = entry / "work";
    Toolchain toolchain = toolchain_for(entry);
    for (const auto& [name, text] : toolchain.files) write_file(entry / name, text);
    const auto started = fs::last_write_time(entry / toolchain.files.begin()->first);
    copy_for_build(inputs.source, work, project.artifacts, started);
    std::erase_if(toolchain.environment, [](const auto& variable) { return variable.second.empty(); });
    for (const Variables& more :
         {pip_variables(inputs, work), shell, neutral_variables(builder.in_container())})
      toolchain.environment.insert(more.begin(), more.end());
    const std::string entering =
        inputs.python_folder.empty()
            ? ""
            : workload::entering_environment(inputs.python_folder, entry / "environment");
    run({.arguments = {"sh", "-ec",
                       entering + R"([ -z "$CUDA_HOME" ] || PATH=$CUDA_HOME/bin:$PATH; )" + script},
         .environment = toolchain.environment,
         .folder = work,
         .clean_environment = true});
    check_build_records(work, started, trees, builder.store().root());
    write_json(entry / "kept.json", as_json(keep_artifacts(work, project.artifacts, started, entry)));
    fs::create_directory(entry / "tools");
    for (const auto& match : find_matches(work, project.benchmark_files, "benchmark files")) {
      fs::copy(match, entry / "tools" / match.filename(), fs::copy_options::recursive);
    }
    remove_tree(work);
    remove_tree(entry / "environment");
  });
}

[[noreturn]] void fail_link_mode(const LinkedLibrary& library, const std::string& evidence) {
  throw InputError(
      "the build ignored link mode {}: {}; link {} into the first of the artifacts, or pass "
      "-Wl,@$MATRIX_LIBS_FILE",
      name_of(library.mode), evidence, library_named(library.name).link.value().cmake.front());
}

// A project that finds the libraries by itself must not be reported under a link mode that it did not use.
std::vector<LinkedLibrary> libraries_used(const std::vector<LinkedLibrary>& offered,
                                          const std::vector<ShippedPath>& shipped) {
  const ShippedPath& first = shipped.front();
  const bool elf = binary::is_elf_file(first.file);
  const auto needed = elf ? binary::read_dynamic_section(first.file).needed : std::vector<std::string>();
  const auto is_static = [](const LinkedLibrary& library) { return library.mode != LinkMode::dynamic; };
  std::vector<LinkedLibrary> used;
  for (const auto& library : offered) {
    for (const auto& soname : needed) {
      if (is_static(library) && library_named(library.name).has_shared(soname)) {
        fail_link_mode(library, fmt::format("{} needs {}", first.name, soname));
      }
    }
    if (is_static(library) ? elf && link::holds_part_of(first.file, library)
                           : std::ranges::count(shipped, library.name, &ShippedPath::library) > 0) {
      used.push_back(library);
    }
  }
  const auto archives = std::ranges::find_if(offered, is_static);
  if (archives != offered.end() && std::ranges::none_of(used, is_static)) {
    fail_link_mode(*archives, fmt::format("{} holds nothing of lib{}", first.name, archives->name));
  }
  return used;
}

// With these two folders alone on the library path, the benchmark sees what a user of the package would.
fs::path gather_tools(Store& store, const plan::Cell& cell, const fs::path& entry, const Kept& kept,
                      const BuiltCell& built, const provision::CellTrees& trees) {
  std::vector<ShippedPath> own;
  for (const auto& file : list_files_below(entry / "tools")) {
    own.push_back({file.lexically_relative(entry / "tools"), "payload", file});
  }
  // With the rest of a wheel beside its binaries, Python can import it.
  for (const auto& file : fs::recursive_directory_iterator(entry / "unpacked")) {
    if (file.is_regular_file())
      own.push_back({file.path().lexically_relative(entry / "unpacked"), "payload", file});
  }
  for (const auto& [alias, name] : kept.aliases)
    own.push_back({alias, "payload", entry / "artifacts" / name});
  std::map<std::string, ShippedPath> tools;
  for (const auto& file : shipped_files(store, own, trees, cell.link)) tools.emplace(file.name, file);
  for (const auto& file : built.shipped) tools.erase(file.name);
  // A framework may bring a cuDNN of its own, and the cell's must take its place.
  for (const provision::SharedLibrary& library : trees.cudnn.libraries) {
    const std::string name = fs::path(unshipped_folder) / library.soname;
    if (std::ranges::count(built.dropped, library.soname) == 0) tools[name] = {name, "cudnn", library.file};
  }

  std::vector<ShippedPath> files;
  for (const auto& tool : tools) files.push_back(tool.second);
  return gather(store, cell.id + "-tools", files);
}

// With `static` for `minimal`. Where the matrix has such a profile, it is that very cell, and shares its
// build.
plan::Cell plainly_linked(plan::Cell cell, const plan::MatrixFile& matrix) {
  for (const auto& [library, mode] : cell.link.modes()) {
    if (mode == LinkMode::minimal) cell.link.set_mode(library, LinkMode::plain_static);
  }
  const auto axis = std::ranges::find(matrix.axes, "link", &plan::Axis::name);
  for (const std::string& name : axis != matrix.axes.end() ? axis->values : std::vector<std::string>()) {
    if (matrix.links.at(name) == cell.link) cell.axes["link"] = name;
  }
  return cell;
}

// What shows that the build went its own way, whatever the cell's axes said.
std::vector<Problem> ignored_axes(const plan::Cell& cell, const std::vector<CodeTarget>& targets,
                                  const BuiltCell& built) {
  // Build tools differ in what they add to such a set.
  const bool whole_set = is_whole_set(cell.value("architectures"));
  std::set<std::string> wanted;
  for (const CodeTarget& target : targets) {
    const std::string name = Arch{target.arch.sm}.name();
    if (target.cubin) wanted.insert(name);
    if (target.ptx && !whole_set) wanted.insert(name + " PTX");
  }
  if (wanted.empty()) return {};
  std::set<std::string> found;
  for (const auto& file : built.shipped) {
    if (file.library != "payload" || !binary::is_binary_file(file.file)) continue;
    binary::read_inventory(file.file, binary::Depth::layout)
        .for_each_image([&](const binary::ObjectInventory&, const binary::CodeImage& image) {
          found.insert(Arch{image.arch.sm}.name() + (image.kind == CodeKind::ptx ? " PTX" : ""));
        });
  }
  // The vendor's archives bring architectures of their own.
  if (cell.link.all_dynamic() && !whole_set ? found == wanted : std::ranges::includes(found, wanted))
    return {};
  return {{.kind = "axis-ignored",
           .summary = fmt::format("The architectures axis asks for {}, and the artifacts hold {}",
                                  fmt::join(wanted, ", "),
                                  found.empty() ? "no GPU code" : fmt::to_string(fmt::join(found, ", "))),
           .cause = "The build chooses its own architectures, or links GPU code that was built elsewhere",
           .remedy =
               fmt::format("Set CMAKE_CUDA_ARCHITECTURES only where it is not defined; without CMake, start "
                           "'build' with {}",
                           plan::gencode_for_nvcc)}};
}

Problem prebuilt_artifact(const std::string& name) {
  return {.kind = "prebuilt-artifact",
          .summary = fmt::format("{} came with the source, and no axis reached it", name),
          .cause = "The build left it as it was",
          .remedy = "If an earlier build left it there, add it to 'ignore'",
          .files = {name}};
}

uint64_t unpacked_bytes_of(const Kept& kept, const fs::path& entry) {
  uint64_t bytes = 0;
  for (const auto& name : kept.artifacts)
    bytes += is_package(name) ? 0 : fs::file_size(entry / "artifacts" / name);
  for (const auto& file : list_files_below(entry / "unpacked")) bytes += fs::file_size(file);
  return bytes;
}

void record_inputs(const ProjectInputs& inputs, Provenance& provenance) {
  // The store names the copy by its content, so a history can tell that the source changed.
  const std::string copy = inputs.source.parent_path().filename();
  provenance.packages.push_back({"project source", copy.substr(copy.rfind('-') + 1, 8), "path"});
  for (const auto& wheel : list_folder(inputs.wheels)) {
    const auto parts = split(wheel.filename().string(), '-');
    provenance.packages.push_back({parts.at(0), parts.at(1), "pip"});
  }
}

}  // namespace

ProjectBuild build_project(BuildRunner& builder, const plan::Cell& cell, const provision::CellTrees& trees,
                           const plan::MatrixFile& matrix, const ProjectInputs& inputs,
                           Provenance& provenance) {
  const plan::ProjectSpec& project = matrix.project.value();
  provenance.compiler = builder.compiler_version();
  provenance.linker = builder.linker_version(cell.value("linker"));
  provenance.link_line = project.build;
  record_inputs(inputs, provenance);
  const Compilers compilers = choose_compilers(builder, cell, trees.cuda, project.has_cuda_files);
  const std::vector<CodeTarget> targets = targets_of(builder, cell, trees.cuda);
  const auto build_as = [&](const plan::Cell& linked, const std::vector<fs::path>& plain_links) {
    VendorLink vendor = trees.cuda.empty()
                            ? VendorLink()
                            : prepare_vendor_link(builder, trees, linked.link, parse_archs(matrix.gpus),
                                                  plan::first_to_link(cell.value("link-order")), plain_links,
                                                  cell.value("linker"));
    const auto toolchain_for = [&](const fs::path& folder) {
      Toolchain toolchain = make_toolchain(linked, trees, compilers, targets, vendor.arguments, folder);
      if (!trees.cuda.empty() && !inputs.python_folder.empty() && fs::exists(inputs.python_folder / "torch"))
        prepare_for_pytorch(inputs.python_folder, folder, toolchain);
      return toolchain;
    };
    return std::pair(run_build(builder, linked, project, inputs, trees, toolchain_for), vendor);
  };
  // Which orphans the program has a use for shows only once it is linked without them.
  std::vector<fs::path> plain_links;
  if (const plan::Cell plain = plainly_linked(cell, matrix); plain.link != cell.link) {
    const fs::path entry = build_as(plain, {}).first;
    for (const auto& file : own_files(from_json<Kept>(read_json(entry / "kept.json")), entry)) {
      if (binary::is_elf_file(file.file)) plain_links.push_back(file.file);
    }
  }
  const auto [entry, vendor] = build_as(cell, plain_links);

  const auto kept = from_json<Kept>(read_json(entry / "kept.json"));
  const std::vector<ShippedPath> own = own_files(kept, entry);
  check_binaries(own, trees, builder.store().root());
  const provision::CellTrees to_ship = with_relinked(builder, trees, cell.link);
  BuiltCell built{cell.id, trees.cuda.version, trees.cudnn.version, cell.link};
  built.shipped = shipped_files(builder.store(), own, to_ship, cell.link);
  built.libraries = libraries_used(vendor.libraries, built.shipped);
  built.library_folder = gather(builder.store(), cell.id, built.shipped);
  built.dropped = dropped_libraries(trees, cell.link);
  built.tools_folder =
      project.benchmark ? gather_tools(builder.store(), cell, entry, kept, built, to_ship) : entry / "tools";
  built.benchmark = project.benchmark;
  if (built.benchmark) built.benchmark->environment = axis_variables(cell.axes);

  built.python_folder = inputs.python_folder;
  std::vector<Problem> findings = ignored_axes(cell, targets, built);
  if (project.makes_wheel())
    std::ranges::move(import_wheel(builder, built, entry / "unpacked"), std::back_inserter(findings));
  std::ranges::move(uncounted_libraries(built), std::back_inserter(findings));
  std::ranges::transform(kept.prebuilt, std::back_inserter(findings), prebuilt_artifact);
  return {std::move(built), std::move(findings), unpacked_bytes_of(kept, entry)};
}

std::set<std::string> project_packages(const plan::MatrixFile& matrix, const std::vector<plan::Cell>& cells) {
  const plan::ProjectSpec& project = matrix.project.value();
  std::set<std::string> packages = {"cmake", "make", "ninja-build"};
  packages.insert(project.packages.begin(), project.packages.end());
  if (project.makes_wheel() || !matrix.requirements.empty())
    packages.insert({"python-is-python3", "python3-dev", "python3-pip", "python3-venv"});
  if (std::ranges::any_of(cells, is_cuda_11)) packages.insert(compiler_for_cuda_11);
  return packages;
}

}  // namespace matrix::builder
