#include "package/loading/library_kinds.hpp"

#include <algorithm>

#include "core/formats/yaml.hpp"
#include "core/gpu/library_name.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/assets.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"

namespace matrix::package {

const YamlNode& loading_table() {
  static const YamlNode table = read_yaml(asset("data/loading.yaml"));
  return table;
}

bool fits_any(const std::vector<std::string>& wildcards, const std::string& stem) {
  return std::ranges::any_of(wildcards,
                             [&](const std::string& wildcard) { return matches_glob(wildcard, stem); });
}

bool is_dll_name(const std::string& name) {
  return lower(name).ends_with(".dll") || lower(name).ends_with(".drv");
}

std::string linux_name(const std::string& path) {
  if (!is_dll_name(path)) return path;
  std::string stem = fs::path(path).stem();
  // "64" and the version, as in nvrtc64_120_0 and nvJitLink_120_0.
  const size_t digits = stem.find_last_not_of("0123456789_") + 1;
  stem.resize(std::min({stem.find("64", digits), stem.find('_', digits), stem.size()}));
  const std::string name = (stem.starts_with("lib") ? "" : "lib") + stem + ".so";
  return is_nvidia_library(name) ? name : lower(name);
}

bool is_bundled_name(const std::string& name) {
  return plain_stem(name) != library_stem(fs::path(name).filename());
}

bool is_python_module(const std::string& name) {
  return name.ends_with(".so") && (contains(name, ".cpython-") || name.ends_with(".abi3.so") ||
                                   fs::path(name).filename().string().starts_with("_C."));
}

bool is_system_library(const std::string& name) {
  static const std::vector<std::string> stems = loading_table().at("system").texts();
  static const std::vector<std::string> dlls = loading_table().at("windows").texts();
  if (is_dll_name(name)) return fits_any(dlls, lower(fs::path(name).stem().string()));
  // With auditwheel's hash, the name is that of a bundled copy.
  return fits_any(stems, library_stem(name)) || is_driver_library(name);
}

bool is_driver_library(const std::string& name) {
  static const std::vector<std::string> stems = loading_table().at("driver").texts();
  return fits_any(stems, library_stem(name));
}

bool is_platform_library(const std::string& name) {
  static const std::vector<std::string> stems = loading_table().at("platform").texts();
  return fits_any(stems, library_stem(name));
}

bool is_nvidia_library(const std::string& name) {
  static const std::vector<std::string> others = loading_table().at("nvidia").texts();
  const std::string stem = plain_stem(name);
  return fits_any(others, stem) ||
         std::ranges::any_of(library_table().libraries, [&](const NvidiaLibrary& library) {
           return library.has_shared(stem) ||
                  (!library.prefix.empty() && stem.starts_with("lib" + library.prefix));
         });
}

std::vector<RunTimeKernels> run_time_kernels(const binary::Package& package) {
  static const std::vector<std::string> compilers = loading_table().at("compilers").texts();
  const YamlNode makers = loading_table().at("makes_kernels");
  std::vector<RunTimeKernels> found;
  for (const auto& file : package.files) {
    if (!file.binary) continue;
    RunTimeKernels kernels{.file = package.binaries[*file.binary].name};
    const std::string stem = plain_stem(file.name);
    if (const auto names = makers.find(stem)) kernels.names = names->texts();
    for (const auto& compiler : compilers) {
      if (!file.linkage || stem.starts_with(compiler)) continue;
      if (std::ranges::count(file.linkage->needed, compiler, plain_stem) > 0 ||
          std::ranges::count(file.linkage->named, compiler, plain_stem) > 0)
        kernels.compilers.push_back(compiler);
    }
    if (!kernels.names.empty() || !kernels.compilers.empty()) found.push_back(std::move(kernels));
  }
  return found;
}

bool compiles_kernels(const binary::Package& package) {
  static const std::vector<std::string> compilers = loading_table().at("compilers").texts();
  return !run_time_kernels(package).empty() || std::ranges::any_of(package.binaries, [](const auto& binary) {
    const std::string stem = plain_stem(linux_name(binary.name));
    return stem == "ptxas" || fits_any(compilers, stem);
  });
}

}  // namespace matrix::package
