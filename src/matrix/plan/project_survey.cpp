#include "matrix/plan/project_survey.hpp"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "core/formats/json.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::plan {
namespace {

// Includes and link lines stand in a file's first megabyte.
constexpr size_t surveyed_bytes = 1 << 20;

bool is_code_or_build_file(const fs::path& file) {
  static const std::set<std::string> endings = {".c",  ".cc",    ".cpp", ".cxx", ".cu",  ".cuh",
                                                ".h",  ".hh",    ".hpp", ".inl", ".pyx", ".pxd",
                                                ".mk", ".cmake", ".sh",  ".rs"};
  static const std::set<std::string> names = {"cmakelists.txt", "makefile",       "gnumakefile",
                                              "setup.py",       "pyproject.toml", "meson.build"};
  return endings.contains(file.extension()) || names.contains(lower(file.filename().string()));
}

// A build folder, a Python or conda environment, or an entry of the store.
bool holds_others_code(const fs::path& folder) {
  constexpr std::array marks = {"CMakeCache.txt", "pyvenv.cfg", "conda-meta", ".entry.json"};
  std::error_code unreadable;
  return folder.filename().string().starts_with('.') ||
         std::ranges::any_of(marks, [&](const char* mark) { return fs::exists(folder / mark, unreadable); });
}

// Every project had cuBLAS before it had any other, so the least mention of that one keeps it.
void add_mentions(const std::string& code, ProjectSurvey& survey) {
  const std::string text = lower(code);
  for (const auto& name : linkable_libraries()) {
    if (!contains(text, name)) continue;
    constexpr std::array lead_ins = {"<", "\"", "'", "::", "-l", "lib", "cuda_"};
    if (!library_named(name).on_request() ||
        std::ranges::any_of(lead_ins, [&](const char* before) { return contains(text, before + name); }))
      survey.libraries.insert(name);
  }
}

// The files of the shared libraries, or else of the programs, that the topmost CMakeLists.txt with any names.
std::vector<std::string> cmake_artifacts(const fs::path& top) {
  static const RE2 library(R"(add_library\s*\(\s*([\w.-]+)\s+(?:SHARED|MODULE))");
  static const RE2 program(R"(add_executable\s*\(\s*([\w.-]+))");
  static const RE2 subfolder(R"(add_subdirectory\s*\(\s*"?(\w[\w/-]*))");
  std::vector<fs::path> folders = {top};
  for (size_t i = 0; i < folders.size(); ++i) {
    const fs::path folder = folders[i];
    if (!fs::is_regular_file(folder / "CMakeLists.txt")) continue;
    const std::string text = read_file(folder / "CMakeLists.txt", surveyed_bytes);
    const auto names_in = [&](const RE2& form) {
      std::vector<std::string> names;
      std::string name;
      for (re2::StringPiece rest = text; RE2::FindAndConsume(&rest, form, &name);)
        names.push_back(&form == &library ? "lib" + name + ".so" : name);
      return names;
    };
    for (const RE2* form : {&library, &program}) {
      if (auto names = names_in(*form); !names.empty()) return names;
    }
    for (const auto& name : names_in(subfolder)) folders.push_back(folder / name);
  }
  return {"'*.so'"};
}

bool is_pytorch_extension(const fs::path& folder) {
  static const RE2 sign(R"((?i)torch\.utils(\.| import )cpp_extension|find_package\(\s*Torch\b)");
  return std::ranges::any_of(std::array{"setup.py", "CMakeLists.txt"}, [&](const char* name) {
    return fs::is_regular_file(folder / name) &&
           RE2::PartialMatch(read_file(folder / name, surveyed_bytes), sign);
  });
}

// Many such builds download a wheel, or leave out their CUDA code, unless a variable of their own says
// otherwise.
std::string forcing_variables(const fs::path& folder) {
  static const RE2 name(
      R"re((?:environ|getenv)[^\n]{0,8}["'](\w*(?:FORCE_(?:BUILD|CUDA)|BUILD_(?:WITH_)?CUDA|WITH_CUDA))["']([^\n]*))re");
  static const RE2 compared(R"re(==\s*["'](\w+)["'])re");
  const std::string text =
      fs::exists(folder / "setup.py") ? read_file(folder / "setup.py", surveyed_bytes) : "";
  std::map<std::string, std::string> variables;
  std::string variable;
  std::string line;
  for (re2::StringPiece rest = text; RE2::FindAndConsume(&rest, name, &variable, &line);) {
    std::string value = "1";
    RE2::PartialMatch(line, compared, &value);
    if (variable != "FORCE_CUDA" && value != "0") variables.emplace(variable, value);
  }
  std::string words;
  for (const auto& [each, value] : variables) words += fmt::format("{}={} ", each, value);
  return words;
}

// With the newest PyTorch for each of the last two major versions of CUDA.
std::string matrix_for_extension(const fs::path& folder, const std::string& source) {
  const YamlNode table = read_yaml(asset("data/frameworks.yaml")).at("torch");
  std::map<int, std::pair<std::string, std::string>> newest;
  std::vector<std::string> all;
  for (const auto& [torch, cuda] : table.fields()) {
    newest[Version::of(cuda.text()).part(0)] = {torch.text(), cuda.text()};
    all.push_back(fmt::format("{} with {}", Version::of(torch.text()).first(2).text(), cuda.text()));
  }
  const auto& [last, last_cuda] = newest.rbegin()->second;
  const auto& [earlier, earlier_cuda] = std::next(newest.rbegin())->second;
  const std::string variables = forcing_variables(folder);
  return fmt::format(R"(axes:
  torch: [{0}, {2}]
  architectures: [8.0 9.0+PTX]
# Each PyTorch is built with one CUDA: {4}.
include:
  - {{torch: {0}, cuda: {1}}}
  - {{torch: {2}, cuda: {3}}}
ship_each: [torch]
project:
  source: {5}
  requirements: [torch==$torch, numpy]
{6}  artifacts: dist/*.whl
  nvidia_libraries: external
)",
                     earlier, earlier_cuda, last, last_cuda, joined(all), trim(json_text(Json(source), -1)),
                     variables.empty() ? "" : fmt::format("  build: {}{}\n", variables, pip_build));
}

}  // namespace

ProjectSurvey survey_project(const ProjectSpec& project) {
  ProjectSurvey survey;
  add_mentions(project.build, survey);
  fs::recursive_directory_iterator entry(project.source, fs::directory_options::skip_permission_denied);
  for (; entry != fs::recursive_directory_iterator(); ++entry) {
    const fs::path& path = entry->path();
    std::error_code dangling;
    if (project.ignores(path.lexically_relative(project.source)) ||
        (entry->is_directory(dangling) && holds_others_code(path))) {
      entry.disable_recursion_pending();
    } else if (is_code_or_build_file(path) && entry->is_regular_file(dangling)) {
      survey.has_cuda_files |= path.extension() == ".cu";
      add_mentions(read_file(path, surveyed_bytes), survey);
    }
  }
  return survey;
}

std::optional<std::string> matrix_for_project(const fs::path& folder, const std::string& source) {
  const bool cmake = fs::exists(folder / "CMakeLists.txt");
  const bool python = is_python_project(folder);
  if (!python && !cmake && !fs::exists(folder / "Makefile")) return std::nullopt;
  const ProjectSurvey survey = survey_project({.source = folder});
  if (!survey.has_cuda_files && survey.libraries.empty()) return std::nullopt;
  if (python && is_pytorch_extension(folder)) return matrix_for_extension(folder, source);

  std::string text =
      "axes:\n  cuda: [12.8] # `matrix versions` lists what there is; `installed` is this machine's\n";
  for (const auto& name : survey.libraries) {
    if (library_named(name).component == name) text += fmt::format("  {}: [9]\n", name);
  }
  if (survey.has_cuda_files) text += "  architectures: [80-real;90, 75-real;80-real;86-real;89-real;90]\n";
  // Only CMake's targets follow the link mode without a change to the build.
  if (cmake && !survey.libraries.empty() && !contains(text, "[9]")) text += "  link: [dynamic, static]\n";
  text += "project:\n  source: " + std::string(trim(json_text(Json(source), -1))) + "\n";
  // Only CMake and PyTorch read the architectures by themselves.
  const std::string lead = cmake || !survey.has_cuda_files ? "" : std::string(gencode_for_nvcc) + " ";
  if (python) {
    if (!lead.empty()) text += fmt::format("  build: {}{}\n", lead, pip_build);
    text +=
        "  artifacts: dist/*.whl\n  nvidia_libraries: external # or `bundled`, to count them in the upload\n";
  } else if (cmake) {
    text += fmt::format("  artifacts: [{}]\n", fmt::join(cmake_artifacts(folder), ", "));
  } else {
    text += "  build: " + lead + "make\n  artifacts: '*.so' # the files that you ship\n";
  }
  return text + "  # benchmark: {files: bench, command: ./bench} # prints lines such as `my case: 1.5 ms`\n";
}

}  // namespace matrix::plan
