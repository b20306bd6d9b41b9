#include "package/loading/machine.hpp"

#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include "core/binary/bytes.hpp"
#include "core/binary/packages/requirement.hpp"
#include "core/system/process.hpp"
#include "core/text/strings.hpp"

namespace matrix::package {
namespace {

// Those of this Python, or with none named of any.
std::vector<fs::path> package_folders(const fs::path& prefix, const std::string& python = "python3*") {
  std::vector<fs::path> folders;
  for (const char* lib : {"lib", "lib64", "local/lib"}) {
    for (const fs::path& version : list_folder(prefix / lib)) {
      if (!matches_glob(python, version.filename()) && version.filename() != "python3") continue;
      for (const char* name : {"site-packages", "dist-packages"}) {
        std::error_code absent;
        const fs::path real = fs::canonical(version / name, absent);
        if (!absent && !list_folder(real).empty() && std::ranges::count(folders, real) == 0)
          folders.push_back(real);
      }
    }
  }
  return folders;
}

std::optional<std::string> python_of(const fs::path& prefix) {
  for (const char* name : {"bin/python3", "bin/python"}) {
    if (std::error_code absent; fs::is_regular_file(prefix / name, absent))
      return fs::canonical(prefix / name);
  }
  return std::nullopt;
}

std::optional<Installation> find_package(const std::string& name) {
  const auto program = find_program("python3");
  if (!program) return std::nullopt;
  const fs::path prefix = program->parent_path().parent_path();
  Installation found{package_folders(prefix), fs::canonical(*program), binary::distribution_name(name)};
  if (const auto home = environment_variable("HOME"); home && !fs::exists(prefix / "pyvenv.cfg"))
    std::ranges::copy(package_folders(fs::path(*home) / ".local", fs::canonical(*program).filename()),
                      std::back_inserter(found.folders));
  for (const fs::path& folder : found.folders) {
    for (const fs::path& entry : list_folder(folder)) {
      const std::string stem = entry.stem();
      if (entry.extension() == ".dist-info" &&
          binary::distribution_name(stem.substr(0, stem.find('-'))) == found.package)
        return found;
    }
  }
  throw InputError("{}: there is no such file, and {} has no such package", name, program->string());
}

}  // namespace

Machine this_machine() {
  utsname system{};
  ::uname(&system);
  return {.processor = replace_all(system.machine, "x86_64", "x86-64"),
          .glibc = ::gnu_get_libc_version(),
          .library_path =
              split(replace_all(environment_variable("LD_LIBRARY_PATH").value_or(""), ";", ":"), ':')};
}

// The layout is that of glibc's dl-cache.h. An old cache has a table of another form before this one.
std::multimap<std::string, std::string> parse_loader_cache(std::string_view cache) {
  struct Entry {
    int32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware;
  };
  constexpr std::string_view magic = "glibc-ld.so.cache1.1";
  constexpr size_t header_bytes = 48;
  std::multimap<std::string, std::string> paths;
  cache.remove_prefix(std::min(cache.find(magic), cache.size()));
  if (cache.empty()) return paths;
  naming_errors("the loader's cache", [&] {
    for (size_t index = 0; index < binary::load<uint32_t>(cache, magic.size(), "its header"); ++index) {
      const auto entry = binary::load<Entry>(cache, header_bytes + index * sizeof(Entry), "an entry");
      paths.emplace(binary::string_at(cache, entry.name), binary::string_at(cache, entry.path));
    }
  });
  return paths;
}

std::optional<Installation> find_installation(const std::string& typed) {
  std::error_code absent;
  if (!fs::exists(typed, absent))
    return typed.find_first_of("/:=<>~[") == std::string::npos && !typed.ends_with(".whl")
               ? find_package(typed)
               : std::nullopt;
  if (!fs::is_directory(typed)) return std::nullopt;
  const fs::path folder = fs::canonical(typed);
  if (fs::exists(folder / "pyvenv.cfg") || fs::exists(folder / "conda-meta")) {
    std::vector<fs::path> folders = package_folders(folder);
    if (folders.empty()) folders.push_back(folder);
    return Installation{folders, python_of(folder)};
  }
  if (folder.filename() != "site-packages" && folder.filename() != "dist-packages") return std::nullopt;
  return Installation{{folder}, python_of(folder.parent_path().parent_path().parent_path())};
}

}  // namespace matrix::package
