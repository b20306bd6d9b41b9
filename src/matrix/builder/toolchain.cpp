#include "matrix/builder/toolchain.hpp"

#include <cctype>

#include <fmt/ranges.h>

#include "core/system/assets.hpp"
#include "link/minimal/link_files.hpp"
#include "matrix/plan/build_axes.hpp"

namespace matrix::builder {
namespace {

using Words = std::vector<std::string>;

// Debian's and Ubuntu's name for the other CPU's tools.
constexpr const char* cross_triple = "aarch64-linux-gnu";

std::string identifier(std::string name) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

Words compile_options(const plan::Cell& cell) {
  Words options;
  if (cell.value("gc-sections") == "on") options = {"-ffunction-sections", "-fdata-sections"};
  if (cell.axes.contains("visibility")) options.push_back("-fvisibility=" + cell.value("visibility"));
  return options;
}

Words nvcc_options(const plan::Cell& cell) {
  Words options;
  for (const auto& option : compile_options(cell)) options.push_back("-Xcompiler=" + option);
  if (const std::string mode = cell.value("compress-mode"); !mode.empty() && mode != "default") {
    options.push_back("--compress-mode=" + mode);
  }
  return options;
}

Words gencode_options(const std::string& architectures) {
  Words options;
  for (const CodeTarget& target : code_targets(architectures)) {
    const std::string virtual_arch = replace_all(target.arch.name(), "sm_", "compute_");
    const std::string option = fmt::format("-gencode=arch={},code=", virtual_arch);
    if (target.cubin) options.push_back(option + target.arch.name());
    if (target.ptx) options.push_back(option + virtual_arch);
  }
  return options.empty() && !architectures.empty() ? Words{"-arch=" + architectures} : options;
}

// PyTorch cannot ask for PTX alone, nor for a family, whose GPUs the plain architecture serves too.
std::string pytorch_architectures(const std::vector<CodeTarget>& targets) {
  Words words;
  for (const CodeTarget& target : targets) {
    const std::string number = replace_all(replace_all(target.arch.name(), "sm_", ""), "f", "");
    const size_t minor = std::to_string(target.arch.major()).size();
    words.push_back(number.substr(0, minor) + "." + number.substr(minor) + (target.ptx ? "+PTX" : ""));
  }
  return joined(words, ";");
}

// Every nvcc from 11.5 on is made to read this, whatever calls it.
std::string toolkit_guard(const provision::Tree& cuda) {
  const Version version = Version::of(cuda.version);
  return fmt::format(
      R"(#if defined(__CUDACC_VER_MAJOR__) && (__CUDACC_VER_MAJOR__ != {0} || __CUDACC_VER_MINOR__ != {1})
#error "this nvcc is not of the cell's CUDA {0}.{1}; let the build find its toolkit through CUDA_HOME or CMake"
#elif defined(CUDART_VERSION) && CUDART_VERSION != {2}
#error "cuda_runtime.h is not of the cell's CUDA {0}.{1}; let the build find its toolkit through CUDA_HOME or CMake"
#endif
)",
      version.part(0), version.part(1), version.part(0) * 1000 + version.part(1) * 10);
}

Words leading_nvcc_options(const plan::Cell& cell, const provision::Tree& cuda, const Compilers& compilers,
                           const fs::path& guard) {
  Words options;
  if (cuda.empty()) return options;
  // nvcc splits the variable at spaces, and this option at commas.
  if (guard.string().find_first_of(" ,") == std::string::npos)
    options.push_back("--pre-include=" + guard.string());
  // Before 12.6, nvcc does not read NVCC_CCBIN.
  if (Version::of(cuda.version) < Version{{12, 6}} &&
      (compilers.for_nvcc.starts_with("g++-") || cell.cpu != host_cpu) && !cell.axes.contains("CUDAHOSTCXX"))
    options.push_back("-ccbin=" +
                      (cell.axes.contains("NVCC_CCBIN") ? cell.value("NVCC_CCBIN") : compilers.for_nvcc));
  if (cell.link.shared_runtime) options.emplace_back("--cudart=shared");
  return options;
}

// 0 if the toolkit's headers do not say.
int newest_gcc_for(const provision::Tree& cuda) {
  constexpr std::string_view test = "#if __GNUC__ > ";
  const fs::path header = cuda.include() / "crt/host_config.h";
  const std::string text = !cuda.empty() && fs::exists(header) ? read_file(header) : "";
  const size_t at = text.find(test);
  return at == std::string::npos ? 0 : Version::of(text.substr(at + test.size(), 8)).part(0);
}

// CMake reorders and merges a target's libraries, which it cannot do within the linker's own response file.
std::string linker_response(const Words& compiler_arguments) {
  std::string text;
  for (const auto& argument : compiler_arguments) {
    const Words words = argument.starts_with("-Wl,") ? split(argument.substr(4), ',')
                                                     : Words{argument == "-pthread" ? "-lpthread" : argument};
    for (const auto& word : words) text += link::response_line(word);
  }
  return text;
}

Variables flag_variables(const plan::Cell& cell, const provision::Tree& cuda) {
  Words link_options = linker_option(cell.value("linker"));
  if (cell.value("gc-sections") == "on") link_options.emplace_back("-Wl,--gc-sections");
  // nvcc reads its own variable from 11.5 on, whatever calls it; CUDAFLAGS reaches it only through CMake.
  const bool reads_flags = Version::of(cuda.version) >= Version{{11, 5}};
  return {{"CFLAGS", joined(compile_options(cell), " ")},
          {"CXXFLAGS", joined(compile_options(cell), " ")},
          {"LDFLAGS", joined(link_options, " ")},
          {"NVCC_APPEND_FLAGS", reads_flags ? joined(nvcc_options(cell), " ") : ""},
          {"CUDAFLAGS", reads_flags ? "" : joined(nvcc_options(cell), " ")},
          {"CPPFLAGS", ""}};
}

std::string cmake_toolchain(const Variables& settings, const LinkProfile& profile, Cpu cpu) {
  std::string lines;
  if (cpu != host_cpu)
    lines = fmt::format("set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR {})\n", name_of(cpu));
  for (const auto& [name, value] : settings) {
    // In the cache, where option() and set(… CACHE …) leave them alone.
    lines += fmt::format("set({} {} CACHE STRING \"From the matrix\")\n", name, link::cmake_text(value));
  }
  Words targets;
  for (const auto& library : library_table().libraries) {
    if (library.link && profile.has(library.name)) append(targets, library.link->cmake);
  }
  const std::string text =
      replace_all(read_file(asset("data/toolchain.cmake.in")), "@targets@", joined(targets, " "));
  return replace_all(text, "@settings@\n", lines);
}

}  // namespace

void use_compiler_for(Cpu cpu, BuildRunner& builder) {
  if (cpu == host_cpu || builder.ask({{builder.compiler(), "-dumpmachine"}}).output.starts_with(name_of(cpu)))
    return;
  for (const std::string triple : {cross_triple, "aarch64-conda-linux-gnu"}) {
    if (builder.has_program(triple + "-g++")) return builder.use_compiler(triple + "-g++");
  }
  throw plan::Unavailable(
      "{} has no C++ compiler for {}; install Debian's or Ubuntu's g++-{} or conda-forge's "
      "gxx_linux-aarch64{}",
      builder.in_container() ? "the image" : "this machine", name_of(cpu), cross_triple,
      builder.in_container() ? "" : ", name one in CXX, or build in a container");
}

std::set<std::string> cross_compiler_packages(const plan::MatrixFile& matrix,
                                              const std::vector<plan::Cell>& cells) {
  if (matrix.cpu == host_cpu) return {};
  std::set<std::string> packages = {fmt::format("g++-{}", cross_triple)};
  const auto is_cuda_11 = [](const plan::Cell& cell) {
    return Version::of(cell.value("cuda")).part(0) == 11;
  };
  if (matrix.project && std::ranges::any_of(cells, is_cuda_11))
    packages.insert(fmt::format("g++-11-{}", cross_triple));
  return packages;
}

Compilers choose_compilers(BuildRunner& builder, const plan::Cell& cell, const provision::Tree& cuda,
                           bool has_cuda_files) {
  if (has_cuda_files && cuda.source == plan::SourceKind::pip && !cuda.program("nvcc")) {
    throw plan::Unavailable(
        "pip has nvcc only from CUDA 13 on; take CUDA {} from apt, conda or nvidia with --source",
        cuda.version);
  }
  // nvcc takes a program, without a launcher before it or options after it.
  auto words = compiler_words(builder.compiler());
  std::erase_if(words, [](const std::string& word) { return word.starts_with('-'); });
  Compilers own{builder.compiler(), words.at(words.size() - 1)};
  const int newest = newest_gcc_for(cuda);
  if (newest == 0 || builder.gcc_major(own.for_nvcc) <= newest) return own;
  constexpr int oldest_gcc = 7;
  const std::string prefix = cell.cpu == host_cpu ? "" : fmt::format("{}-", cross_triple);
  for (int major = newest; major >= oldest_gcc; --major) {
    const std::string name = fmt::format("{}g++-{}", prefix, major);
    if (builder.has_program(name)) return {own.cxx, name};
  }
  const bool users_choice = std::ranges::any_of(cell.axes, [](const auto& axis) {
    return axis.first == "CUDAHOSTCXX" || axis.first == "NVCC_CCBIN" ||
           contains(axis.second, "allow-unsupported-compiler");
  });
  if (users_choice || !has_cuda_files) return own;
  throw plan::Unavailable("the nvcc of CUDA {0} accepts no GCC newer than {1}; {2}", cuda.version, newest,
                          builder.in_container()
                              ? fmt::format("name an 'image' that has {}g++-{}", prefix, newest)
                              : fmt::format("install {}g++-{}, or build in Docker", prefix, newest));
}

std::vector<CodeTarget> targets_of(const BuildRunner& builder, const plan::Cell& cell,
                                   const provision::Tree& cuda) {
  const std::string architectures = cell.value("architectures");
  const auto nvcc = cuda.empty() ? std::nullopt : cuda.program("nvcc");
  if (!is_whole_set(architectures) || !nvcc) return code_targets(architectures);
  std::set<Arch> all;
  for (const std::string& line : split(builder.ask({{*nvcc, "--list-gpu-code"}}).output, '\n')) {
    if (const auto arch = architecture_named(line)) all.insert(*arch);
  }
  const auto is_major = [](Arch arch) { return arch.sm % 10 == 0; };
  std::vector<CodeTarget> targets;
  for (const Arch arch : all) {
    if (architectures == "all" || is_major(arch) || arch == *all.begin())
      targets.push_back({.arch = arch, .cubin = true, .ptx = false});
  }
  const auto newest = std::find_if(targets.rbegin(), targets.rend(),
                                   [&](const CodeTarget& each) { return is_major(each.arch); });
  if (newest != targets.rend()) newest->ptx = true;
  return targets;
}

Variables axis_variables(const Axes& axes) {
  Variables variables;
  for (const auto& [axis, value] : axes) {
    std::string name = identifier(axis);
    if (!plan::is_built_in_axis(axis)) variables[name] = value;
    std::ranges::transform(name, name.begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    variables["MATRIX_AXIS_" + name] = value;
  }
  return variables;
}

Toolchain make_toolchain(const plan::Cell& cell, const provision::CellTrees& trees,
                         const Compilers& compilers, const std::vector<CodeTarget>& targets,
                         const Words& libraries, const fs::path& folder) {
  const std::string architectures = cell.value("architectures");
  const std::string nvcc = trees.cuda.empty() ? "" : trees.cuda.program("nvcc").value_or("").string();
  const fs::path response_file = folder / "libraries.rsp";
  Words homes;
  Words includes;
  Words library_folders;
  for (const provision::Tree* tree : {&trees.cudnn, &trees.cuda}) {
    if (tree->empty()) continue;
    homes.push_back(tree->home);
    includes.push_back(tree->include());
    library_folders.push_back(tree->lib());
  }

  Variables environment = {
      {"CMAKE_TOOLCHAIN_FILE", folder / "toolchain.cmake"},
      {"CXX", compilers.cxx},
      {"CUDACXX", nvcc},
      {"CUDAHOSTCXX", nvcc.empty() ? "" : compilers.for_nvcc},
      {"NVCC_CCBIN", nvcc.empty() ? "" : compilers.for_nvcc},
      {"CUDA_HOME", trees.cuda.home},
      {"CUDA_PATH", trees.cuda.home},
      {"CUDNN_ROOT", trees.cudnn.home},
      // The system's own folders may hold another toolkit, and these come before them.
      {"CPLUS_INCLUDE_PATH", joined(includes, ":")},
      {"C_INCLUDE_PATH", joined(includes, ":")},
      {"LIBRARY_PATH", joined(library_folders, ":")},
      {"CUDAARCHS", architectures},
      {"TORCH_CUDA_ARCH_LIST", pytorch_architectures(targets)},
      // scikit-build puts these after the definitions in pyproject.toml.
      {"CMAKE_ARGS", architectures.empty() ? "" : "-DCMAKE_CUDA_ARCHITECTURES=" + architectures},
      {"MATRIX_GENCODE", joined(gencode_options(architectures), " ")},
      {"MATRIX_LIBS_FILE", libraries.empty() ? "" : response_file.string()}};
  if (cell.cpu != host_cpu)
    environment["CC"] = replace_all(replace_all(compilers.cxx, "clang++", "clang"), "g++", "gcc");
  Variables settings = {
      {"CMAKE_BUILD_RPATH_USE_ORIGIN", "ON"},
      {"CMAKE_PREFIX_PATH", joined(homes, ";")},
      {"CMAKE_CUDA_ARCHITECTURES", architectures},
      {"CMAKE_CUDA_RUNTIME_LIBRARY", cell.link.shared_runtime ? "Shared" : ""},
      {"CUDAToolkit_ROOT", trees.cuda.home},
      {"MATRIX_INCLUDE_DIRS", joined(includes, ";")},
      {"MATRIX_LIBS", libraries.empty() ? "" : "-Wl,@" + shell_quote(response_file.string())}};
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });

  Variables flags = flag_variables(cell, trees.cuda);
  const fs::path guard = folder / "own_toolkit.h";
  flags["NVCC_PREPEND_FLAGS"] = joined(leading_nvcc_options(cell, trees.cuda, compilers, guard), " ");
  flags.insert(environment.extract("CMAKE_ARGS"));
  for (const auto& [name, value] : axis_variables(cell.axes)) {
    if (flags.contains(name)) {
      flags[name] = trim(flags[name] + " " + value);
    } else {
      environment[name] = settings[name] = value;
    }
  }
  environment.merge(flags);
  return {environment,
          {{"toolchain.cmake", cmake_toolchain(settings, cell.link, cell.cpu)},
           {guard.filename(), toolkit_guard(trees.cuda)},
           {response_file.filename(), linker_response(libraries)}}};
}

}  // namespace matrix::builder
