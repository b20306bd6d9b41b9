#include "workload/program/python.hpp"

#include <re2/re2.h>

#include "core/formats/json.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"

namespace matrix::workload {
namespace {

bool is_python(const fs::path& program) {
  static const RE2 name(R"(python[\d.]*t?)");
  return RE2::FullMatch(program.filename().string(), name);
}

}  // namespace

std::optional<Python> python_of(const std::vector<std::string>& command, const fs::path& folder) {
  constexpr const char* describe = R"(import json, platform, sys
print(json.dumps({"program": sys.executable, "version": "%d.%d" % sys.version_info[:2],
                  "glibc": platform.libc_ver()[1], "folders": [each for each in sys.path if each]})))";
  const std::string& first = command.at(0);
  for (const std::string& name :
       {contains(first, "/") ? (folder / first).string() : first, std::string("python3")}) {
    if (!is_python(name) || !find_program(name)) continue;
    const ProcessResult result = run_process({.arguments = {name, "-c", describe}, .folder = "/"});
    if (const Json said = json_or_null(last_lines(trim(result.output), 1)); said.is_object())
      return from_json<Python>(said);
  }
  return std::nullopt;
}

std::string entering_environment(const fs::path& packages, const fs::path& place, const std::string& python) {
  // PYTHONPATH reaches a script that names its interpreter by its path.
  return fmt::format(R"(VIRTUAL_ENV={1}
if [ ! -e "$VIRTUAL_ENV" ]; then
  {2} -m venv --without-pip "$VIRTUAL_ENV"
  for matrix_site in "$VIRTUAL_ENV"/lib/python*/site-packages; do rmdir "$matrix_site"; ln -s {0} "$matrix_site"; done
fi
export VIRTUAL_ENV PATH="$VIRTUAL_ENV/bin":{0}/bin:"$PATH" PYTHONPATH="${{PYTHONPATH:+$PYTHONPATH:}}"{0}
)",
                     shell_quote(packages.string()), shell_quote(place.string()), shell_quote(python));
}

std::vector<std::string> in_environment(std::vector<std::string> command, const fs::path& packages,
                                        const fs::path& place) {
  std::string python = "python3";
  if (is_python(command.at(0))) {
    if (contains(command[0], "/") || find_program(command[0])) python = command[0];
    command[0] = "python";
  }
  command.insert(command.begin(),
                 {"sh", "-ec", entering_environment(packages, place, python) + R"(exec "$@")", "sh"});
  return command;
}

std::vector<fs::path> nvidia_folders_in(const std::vector<std::string>& package_folders) {
  std::vector<fs::path> folders;
  for (const fs::path packages : package_folders) {
    if (std::error_code absent; !fs::is_directory(packages / "nvidia", absent)) continue;
    for (const fs::path& library : list_folder(packages / "nvidia")) {
      if (fs::is_directory(library / "lib")) folders.push_back(library / "lib");
    }
  }
  return folders;
}

}  // namespace matrix::workload
