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

struct PythonBuild {
  std::string version;
  std::string glibc;
  std::vector<std::string> requirements;
};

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

// pip matches each of these exactly.
std::vector<std::string> options_for_image(const PythonBuild& python) {
  std::vector<std::string> options = {"--only-binary=:all:", "--python-version=" + python.version,
                                      "--platform=manylinux1_x86_64", "--platform=manylinux2010_x86_64",
                                      "--platform=manylinux2014_x86_64"};
  for (int minor = Version::of(python.glibc).part(1); minor >= 5; --minor)
    options.push_back(fmt::format("--platform=manylinux_2_{}_x86_64", minor));
  return options;
}

}  // namespace

fs::path obtain_build_requirements(BuildRunner& builder, const plan::ProjectSpec& project,
                                   const fs::path& source, bool offline) {
  // Without isolation, pip builds with what is installed.
  const bool isolated = plan::is_python_project(python_folder(project, source)) &&
                        !contains(project.build, "-isolation") && !contains(project.build, "bdist_wheel");
  if (!isolated && project.build_requirements.empty()) return {};
  if (!builder.has_program("python3"))
    throw plan::Unavailable("a wheel needs python3, which the build lacks");
  const ProcessResult described =
      builder.ask({{"python3", "-c", describe_python, python_folder(project, source) / "pyproject.toml"}});
  if (!described.ok())
    throw InputError("pyproject.toml's build requirements cannot be read: {}",
                     trim(last_lines(trim(described.errors), 1)));
  auto python = from_json<PythonBuild>(parse_json(described.output, "python3"));
  // Older releases of setuptools ask for this one only once they run.
  const auto is_setuptools = [](const std::string& name) { return name.starts_with("setuptools"); };
  if (std::ranges::any_of(python.requirements, is_setuptools)) python.requirements.emplace_back("wheel");
  append(python.requirements, project.build_requirements);
  if (python.requirements.empty()) return {};

  std::vector<std::string> pip = {"python3", "-m", "pip"};
  if (builder.in_container()) {
    pip.insert(pip.end(), {"download", "--dest=."});
    append(pip, options_for_image(python));
  } else {
    pip.insert(pip.end(), {"wheel", "--wheel-dir=."});
  }
  pip.emplace_back("--");
  append(pip, python.requirements);
  const Recipe recipe{"requirements", "python" + python.version, {{"command", shell_join(pip)}}};
  const auto fetch = [&](const fs::path& entry) {
    spdlog::info("fetching the build requirements: {}", listed(python.requirements));
    fs::create_directory(entry / "wheels");
    // Offline, pip still has the folders that it is set up to look in.
    Command command{.arguments = pip, .folder = entry / "wheels"};
    if (offline) command.environment["PIP_NO_INDEX"] = "1";
    const ProcessResult result = run_process(command);
    if (!result.ok() && offline)
      throw plan::Unavailable(
          "the build requirements are not in the store; run 'matrix fetch' without --offline");
    if (!result.ok())
      throw EnvironmentError("{}",
                             failure_of("pip, fetching the build requirements,", result, result.errors));
  };
  return builder.store().obtain(recipe, fetch) / "wheels";
}

}  // namespace matrix::builder
