#include "matrix/plan/project_spec.hpp"

#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/text/units.hpp"
#include "matrix/plan/program_spec.hpp"
#include "matrix/plan/project_survey.hpp"

namespace matrix::plan {
namespace {

constexpr const char* cmake_build = "cmake -S . -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build";

std::string parse_pattern(const std::string& typed) {
  if (typed.starts_with('/') || std::ranges::count(split(typed, '/'), "..") > 0) {
    throw InputError("'{}' leaves the project's folder; give a file name, or a path from its top", typed);
  }
  const std::string pattern = typed.substr(0, typed.find_last_not_of('/') + 1);
  if (pattern.empty() || pattern == ".") throw InputError("name a file or a folder within the project");
  return pattern;
}

std::string parse_package(const std::string& typed) {
  if (typed.empty() || typed[0] == '-' ||
      typed.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+-.") != std::string::npos) {
    throw InputError("'{}' is not the name of a Debian package", typed);
  }
  return typed;
}

std::string parse_library(const std::string& typed) {
  const auto names = linkable_libraries();
  if (std::ranges::count(names, lower(typed)) == 0)
    throw InputError("unknown library '{}'; {}", typed, spelling_hint(typed, names));
  return lower(typed);
}

std::string parse_variable(const std::string& typed) {
  if (typed.empty() || typed.find_first_of("= $") != std::string::npos)
    throw InputError("'{}' is not a variable's name; to set a value, make it an axis", typed);
  return typed;
}

std::vector<std::string> read_list(const std::optional<YamlNode>& node,
                                   std::string (*parse)(const std::string&)) {
  std::vector<std::string> values;
  for (const auto& item : node ? node->items() : std::vector<YamlNode>()) values.push_back(item.parse(parse));
  return values;
}

// A list holds one command in each item.
std::string read_command(const std::optional<YamlNode>& node, const std::string& between) {
  std::string script;
  for (const auto& line : node ? node->texts() : std::vector<std::string>()) {
    script += (script.empty() ? "" : between) + std::string(trim(line));
  }
  if (node && script.empty()) node->fail("the command is empty");
  return script;
}

// `sh -e` goes on after a failure on the left of && or behind a `!`, so each command's status is looked at.
// An item that opens a loop or a branch has no status yet.
std::string read_script(const std::optional<YamlNode>& node) {
  const auto is_open = [](const std::string& item) {
    const auto words = split(trim(item), ' ');
    constexpr std::array openers = {"then", "do", "else", "in", "{", "(", "&&", "||", "|", "\\"};
    return !words.empty() && std::ranges::count(openers, words.back()) > 0;
  };
  const bool is_one_script = node && std::ranges::any_of(node->texts(), is_open);
  return read_command(
      node, is_one_script ? "\n" : "\nmatrix_status=$?; [ $matrix_status = 0 ] || exit $matrix_status\n");
}

ProjectBenchmark read_benchmark(const YamlNode& node) {
  node.allow_keys({"command", "startup", "files", "gpu", "time_limit"});
  ProjectBenchmark benchmark{.command = read_script(node.find("command")),
                             .startup = read_script(node.find("startup"))};
  if (benchmark.command.empty() && benchmark.startup.empty())
    node.fail("a benchmark needs 'command' or 'startup'");
  if (const auto gpu = node.find("gpu")) benchmark.gpu = gpu->boolean();
  if (const auto limit = node.find("time_limit")) benchmark.time_limit_seconds = limit->parse(parse_seconds);
  return benchmark;
}

}  // namespace

bool matches_pattern(const std::string& pattern, const fs::path& relative) {
  if (!contains(pattern, "/")) return matches_glob(pattern, relative.filename());
  return matches_glob(pattern.starts_with("./") ? pattern.substr(2) : pattern, relative);
}

bool is_python_project(const fs::path& folder) {
  const fs::path file = folder / "pyproject.toml";
  return fs::exists(folder / "setup.py") || (fs::exists(file) && contains(read_file(file), "[build-system]"));
}

bool ProjectSpec::ignores(const fs::path& relative) const {
  return std::ranges::any_of(ignore,
                             [&](const std::string& each) { return matches_pattern(each, relative); });
}

bool ProjectSpec::makes_wheel() const {
  return std::ranges::any_of(artifacts, [](const std::string& pattern) { return pattern.ends_with(".whl"); });
}

ProjectSpec read_project(const YamlNode& node, const fs::path& base) {
  node.allow_keys({"source", "build", "artifacts", "ignore", "packages", "benchmark", "nvidia_libraries",
                   "libraries", "environment", "build_requirements", "requirements"});
  const auto locate = [&](const std::string& typed) {
    const fs::path folder = user_path(typed, base);
    if (!fs::is_directory(folder)) throw InputError("{} is not a folder", folder.string());
    return fs::canonical(folder);
  };
  ProjectSpec project{.source = node.at("source").parse(locate),
                      .build = read_command(node.find("build"), "\n"),
                      .artifacts = read_list(node.at("artifacts"), parse_pattern),
                      .ignore = read_list(node.find("ignore"), parse_pattern),
                      .packages = read_list(node.find("packages"), parse_package),
                      .script = read_script(node.find("build")),
                      .environment = read_list(node.find("environment"), parse_variable),
                      .build_requirements = read_list(node.find("build_requirements"), parse_requirement)};
  if (project.artifacts.empty()) node.at("artifacts").fail("name at least one file that the build makes");
  if (!project.build_requirements.empty() && !project.makes_wheel())
    node.at("build_requirements").fail("these are for pip, and no artifact is a wheel such as dist/*.whl");
  if (project.build.empty()) {
    const bool wheel = project.makes_wheel();
    if (wheel ? !is_python_project(project.source) : !fs::exists(project.source / "CMakeLists.txt")) {
      node.at("source").fail(
          fmt::format("this folder has no {}, so the project needs a 'build' command",
                      wheel ? "setup.py, nor a pyproject.toml with a build system" : "CMakeLists.txt"));
    }
    project.script = project.build = wheel ? pip_build : cmake_build;
  }
  if (const auto how = node.find("nvidia_libraries"))
    project.nvidia_libraries = how->choice<NvidiaLibraries>();
  const ProjectSurvey survey = survey_project(project);
  const auto named = read_list(node.find("libraries"), parse_library);
  project.libraries = node.find("libraries") ? std::set(named.begin(), named.end()) : survey.libraries;
  project.has_cuda_files = survey.has_cuda_files;
  if (const auto benchmark = node.find("benchmark")) {
    project.benchmark = read_benchmark(*benchmark);
    project.benchmark_files = read_list(benchmark->find("files"), parse_pattern);
  }
  return project;
}

}  // namespace matrix::plan
