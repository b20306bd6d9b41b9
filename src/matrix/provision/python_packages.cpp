#include "matrix/provision/python_packages.hpp"

#include <re2/re2.h>
#include <spdlog/spdlog.h>

#include "core/system/hash.hpp"
#include "matrix/provision/registries/mirrors.hpp"

namespace matrix::provision {
namespace {

std::string run_uv(std::vector<std::string> words, const PythonRequest& request, const fs::path& base,
                   bool offline) {
  if (!find_program("uv"))
    throw plan::Unavailable(
        "Python packages are installed with uv, which is not on the PATH; run `pip install uv`");
  // uv knows no tag for the versions of glibc between these.
  const int minor = Version::of(request.glibc).part(1);
  const int tag = minor >= 31 ? std::min(minor, 40) : minor >= 28 ? 28 : 17;
  Command command{.arguments = {"uv", "pip"},
                  .environment = {{"UV_PYTHON_DOWNLOADS", "never"}, {"NO_COLOR", "1"}},
                  .folder = base};
  std::ranges::move(words, std::back_inserter(command.arguments));
  command.arguments.insert(
      command.arguments.end(),
      {"--quiet", "--python-version=" + request.python,
       fmt::format("--python-platform={}-manylinux_2_{}", replace_all(name_of(host_cpu), "-", "_"), tag)});
  if (offline) command.arguments.emplace_back("--offline");
  add_pip_settings(command);
  const ProcessResult result = run_process(command);
  if (result.ok()) return result.output;
  throw plan::Unavailable("uv cannot get {} for Python {}{}: {}",
                          without_credentials(listed(request.requirements)), request.python,
                          offline ? " offline" : "",
                          without_credentials(joined(words_of(last_lines(result.errors, 8)), " ")));
}

// Of PEP 751's format, as uv writes it. A package's first wheel stands for the others.
std::vector<OfferedFile> packages_in(const std::string& pylock) {
  static const RE2 heading(R"re(\[\[packages\]\]\nname = "([^"]+)"(?:\nversion = "([^"]+)")?)re");
  static const RE2 size(R"(\nwheels = \[[^}]*size = (\d+))");
  std::vector<OfferedFile> packages;
  OfferedFile package;
  for (re2::StringPiece rest = pylock;
       RE2::FindAndConsume(&rest, heading, &package.name, &package.version);) {
    package.bytes = 0;
    RE2::PartialMatch(rest.substr(0, rest.find("[[packages]]")), size, &package.bytes);
    packages.push_back(package);
  }
  return packages;
}

// A local wheel or folder may change and keep its name.
std::string stamps_of_paths(const PythonRequest& request, const fs::path& base) {
  std::vector<fs::path> files;
  for (const std::string& requirement : request.requirements) {
    const fs::path path =
        base / replace_all(trim(requirement.substr(requirement.find('@') + 1)), "file://", "");
    std::error_code absent;
    if (!contains(requirement, "/") && !requirement.ends_with(".whl") && requirement != ".") continue;
    if (fs::is_regular_file(path, absent)) files.push_back(path);
    if (fs::is_directory(path, absent)) std::ranges::move(list_files_below(path), std::back_inserter(files));
  }
  return sha256(stamps_of(files));
}

Recipe installation_of(const PythonRequest& request, const PythonPins& pins, const fs::path& base) {
  return {"python",
          "python" + request.python,
          {{"pins", sha256(pins.text)},
           {"glibc", request.glibc},
           {"local files", stamps_of_paths(request, base)}}};
}

// A script must run in whichever environment holds these packages.
void unbind_scripts(const fs::path& folder) {
  static const RE2 own_python(R"(\A#!(?:/bin/sh\n'''exec'[^\n]*\n' '''|[^\n]*/python[^\n/]*)\n)");
  for (const fs::path& script : list_folder(folder)) {
    if (!fs::is_regular_file(script) || !RE2::PartialMatch(read_file(script, 1000), own_python)) continue;
    std::string text = read_file(script);
    RE2::Replace(&text, own_python, "#!/usr/bin/env python\n");
    write_file(script, text);
    fs::permissions(script, fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec,
                    fs::perm_options::add);
  }
}

}  // namespace

PythonPins PythonPackages::ask_uv(const PythonRequest& request, const fs::path& base) const {
  spdlog::info("resolving {}", without_credentials(listed(request.requirements)));
  const TemporaryFolder scratch;
  write_file(scratch / "requirements.in", joined(request.requirements, "\n"));
  const auto compile = [&](const char* format) {
    std::vector<std::string> words = {"compile",       scratch / "requirements.in", "--no-header",
                                      "--no-annotate", "--generate-hashes",         format};
    if (!request.with_dependencies) words.emplace_back("--no-deps");
    return run_uv(words, request, base, network_.offline);
  };
  return {compile("--format=requirements.txt"), packages_in(compile("--format=pylock.toml"))};
}

const PythonPins& PythonPackages::resolve(const PythonRequest& request, const fs::path& base) {
  if (resolved_.contains(request)) return resolved_.at(request).pins;
  const fs::path kept =
      store_.root() / "catalog" /
      fmt::format("python-{}.json",
                  sha256(json_text(as_json(request), -1) + stamps_of_paths(request, base)).substr(0, 16));
  const PythonPins* const locked = lock_.find(request);
  const bool is_kept = fs::exists(kept) && !network_.refresh;
  const PythonPins pins = locked != nullptr ? *locked
                          : is_kept         ? from_json<PythonPins>(read_json(kept))
                                            : ask_uv(request, base);
  // A URL with a password is stored nowhere.
  if (without_credentials(pins.text) == pins.text) {
    if (locked == nullptr && !is_kept) write_json(kept, as_json(pins), -1);
    lock_.add(request, pins);
  }
  return (resolved_[request] = {pins, base}).pins;
}

std::vector<OfferedFile> PythonPackages::downloads() const {
  std::map<std::pair<std::string, std::string>, OfferedFile> wanted;
  for (const auto& [request, resolved] : resolved_) {
    if (store_.has(installation_of(request, resolved.pins, resolved.base))) continue;
    for (const OfferedFile& package : resolved.pins.packages)
      wanted[{package.name, package.version}] = package;
  }
  std::vector<OfferedFile> packages;
  for (auto& [key, package] : wanted) packages.push_back(std::move(package));
  return packages;
}

fs::path PythonPackages::install(const PythonRequest& request) const {
  const Resolved& resolved = resolved_.at(request);
  const auto make = [&](const fs::path& entry) {
    spdlog::info("installing {}", without_credentials(listed(request.requirements)));
    const TemporaryFolder scratch;
    write_file(scratch / "requirements.txt", resolved.pins.text);
    std::vector<std::string> words = {"install",          "--no-deps", "--target",
                                      entry / "packages", "-r",        scratch / "requirements.txt"};
    // Otherwise each timed run would compile them, or write into the store.
    if (const ProcessResult found =
            find_program("uv") ? run_process({{"uv", "python", "find", "--no-project", request.python}})
                               : ProcessResult{1};
        found.ok())
      words.insert(words.end(), {"--compile-bytecode", "--python", std::string(trim(found.output))});
    fs::create_directory(entry / "packages");
    run_uv(words, request, resolved.base, network_.offline);
    unbind_scripts(entry / "packages/bin");
  };
  return store_.obtain(installation_of(request, resolved.pins, resolved.base), make) / "packages";
}

std::string pip_project_of(const NvidiaLibrary& library, int cuda_major) {
  constexpr int first_without_suffix = 13;
  const std::string& name = library.packages.at("pip").front().names.front();
  return cuda_major >= first_without_suffix && !library.separate ? name
                                                                 : fmt::format("{}-cu{}", name, cuda_major);
}

}  // namespace matrix::provision
