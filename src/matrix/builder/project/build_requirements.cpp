#include "matrix/builder/project/build_requirements.hpp"

#include <spdlog/spdlog.h>

#include "matrix/builder/failure.hpp"

namespace matrix::builder {
namespace {

// The default is PEP 518's. Before Python 3.11, pip has the only reader of TOML that is sure to be there.
constexpr const char* describe_python = R"(import json, os, platform, sys
import pip
try:
    import tomllib
except ImportError:
    from pip._vendor import tomli as tomllib
table = tomllib.load(open(sys.argv[1], "rb")) if os.path.exists(sys.argv[1]) else {}
print(json.dumps({"version": "%d.%d" % sys.version_info[:2], "glibc": platform.libc_ver()[1],
                  "requirements": table.get("build-system", {}).get("requires", ["setuptools>=40.8.0"])}))
)";

// pip matches each of these exactly.
std::vector<std::string> options_for_image(const PythonBuild& python) {
  std::vector<std::string> options = {"--only-binary=:all:", "--python-version=" + python.version,
                                      "--platform=manylinux1_x86_64", "--platform=manylinux2010_x86_64",
                                      "--platform=manylinux2014_x86_64"};
  for (int minor = Version::of(python.glibc).part(1); minor >= 5; --minor)
    options.push_back(fmt::format("--platform=manylinux_2_{}_x86_64", minor));
  return options;
}

std::vector<std::string> pip_command(const PythonBuild& python, bool for_image) {
  std::vector<std::string> pip = {"python3", "-m", "pip"};
  if (for_image) {
    pip.insert(pip.end(), {"download", "--dest=."});
    append(pip, options_for_image(python));
  } else {
    pip.insert(pip.end(), {"wheel", "--wheel-dir=."});
  }
  pip.emplace_back("--");
  append(pip, python.requirements);
  return pip;
}

Recipe recipe_of(const PythonBuild& python, bool for_image) {
  return {
      "requirements", "python" + python.version, {{"command", shell_join(pip_command(python, for_image))}}};
}

}  // namespace

// The folder that the build command names, as in `pip wheel python/`; else the top.
fs::path python_folder(const plan::ProjectSpec& project, const fs::path& source) {
  for (const auto& word : split(replace_all(replace_all(project.build, "\n", " "), ";", " "), ' ')) {
    const fs::path folder = fs::path(word).lexically_normal();
    std::error_code no_path;
    if (folder.is_relative() && folder != "." && !word.starts_with("..") &&
        fs::is_directory(source / folder, no_path) && plan::is_python_project(source / folder))
      return source / folder;
  }
  return source;
}

bool has_build_requirements(const plan::ProjectSpec& project, const fs::path& source) {
  // Without isolation, pip builds with what is installed.
  const bool isolated = plan::is_python_project(python_folder(project, source)) &&
                        !contains(project.build, "-isolation") && !contains(project.build, "bdist_wheel");
  return project.makes_wheel() && (isolated || !project.build_requirements.empty());
}

PythonBuild describe_python_build(const Backend& backend, const plan::ProjectSpec& project,
                                  const fs::path& source) {
  if (!backend.run({{.arguments = {"sh", "-c", "command -v python3"}, .folder = "/"}}).ok())
    throw plan::Unavailable("a wheel needs python3, which the build lacks");
  const ProcessResult described = backend.run(
      {{.arguments = {"python3", "-c", describe_python, python_folder(project, source) / "pyproject.toml"},
        .folder = "/"}});
  if (!described.ok())
    throw InputError("pyproject.toml's build requirements cannot be read: {}",
                     trim(last_lines(trim(described.errors), 1)));
  auto python = from_json<PythonBuild>(parse_json(described.output, "python3"));
  // Older releases of setuptools ask for this one only once they run.
  const auto is_setuptools = [](const std::string& name) { return name.starts_with("setuptools"); };
  if (std::ranges::any_of(python.requirements, is_setuptools)) python.requirements.emplace_back("wheel");
  append(python.requirements, project.build_requirements);
  if (!project.makes_wheel()) python.requirements.clear();
  return python;
}

bool has_obtained(const Store& store, const PythonBuild& python) {
  return python.requirements.empty() || store.has(recipe_of(python, false)) ||
         store.has(recipe_of(python, true));
}

fs::path obtain_build_requirements(Store& store, const Backend& backend, const PythonBuild& python,
                                   bool offline) {
  if (python.requirements.empty()) return {};
  const bool for_image = !backend.image().empty();
  const auto fetch = [&](const fs::path& entry) {
    spdlog::info("fetching the build requirements: {}", listed(python.requirements));
    fs::create_directory(entry / "wheels");
    // Offline, pip still has the folders that it is set up to look in.
    Command command{.arguments = pip_command(python, for_image), .folder = entry / "wheels"};
    if (offline) command.environment["PIP_NO_INDEX"] = "1";
    const ProcessResult result = run_process(command);
    if (!result.ok() && offline)
      throw plan::Unavailable(
          "the build requirements are not in the store; run 'matrix fetch' without --offline");
    if (!result.ok())
      throw EnvironmentError("{}",
                             failure_of("pip, fetching the build requirements,", result, result.errors));
  };
  return store.obtain(recipe_of(python, for_image), fetch) / "wheels";
}

}  // namespace matrix::builder
