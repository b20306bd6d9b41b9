#include "matrix/provision/layout.hpp"

#include <glob.h>
#include <sys/stat.h>

#include "core/gpu/link_mode.hpp"
#include "core/system/process.hpp"

namespace matrix::provision {
namespace {

using Patterns = std::vector<std::string>;

// By their first path component: a system's include folder holds much else.
const Patterns cuda_headers = {"cu[bdfp]*",
                               "cuComplex.h",
                               "curand*",
                               "cus*",
                               "crt",
                               "cccl",
                               "nv*",
                               "thrust",
                               "builtin_types.h",
                               "channel_descriptor.h",
                               "common_functions.h",
                               "cooperative_groups*",
                               "device_*",
                               "driver_*",
                               "host_*",
                               "library_types.h",
                               "math_constants.h",
                               "math_functions.h",
                               "mma.h",
                               "sm_*",
                               "surface_*",
                               "texture_*",
                               "vector_*",
                               "generated_*",
                               "fatbinary*"};
const Patterns cuda_programs = {"nvcc",    "ptxas",     "fatbinary",          "nvlink", "cudafe++", "bin2c",
                                "nvprune", "cuobjdump", "__nvcc_device_query"};

bool matches_any(const Patterns& patterns, const std::string& name) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches_glob(pattern, name); });
}

// Debian and RPM packages name cudnn.h as cudnn_v8.h, and archives have twins named so.
std::string without_generation(const std::string& name) {
  const size_t dot = name.rfind('.');
  const size_t mark = name.rfind("_v", dot);
  const bool has_one = dot != std::string::npos && mark != std::string::npos && dot > mark + 2 &&
                       name.find_first_not_of("0123456789", mark + 2) == dot;
  return has_one ? name.substr(0, mark) + name.substr(dot) : name;
}

std::optional<std::string> place_of_cudnn(const std::string& file) {
  if (matches_glob("cudnn*.h", file)) return "include/" + without_generation(file);
  if (matches_glob("libcudnn*.a", file)) return "lib/" + without_generation(file);
  if (matches_glob("libcudnn*.so*", file)) return "lib/" + file;
  return std::nullopt;
}

bool any_toolkit_library(const std::function<bool(const NvidiaLibrary&)>& holds) {
  return std::ranges::any_of(library_table().libraries, [&](const NvidiaLibrary& library) {
    return library.component == name_of(plan::Component::cuda) && holds(library);
  });
}

bool is_cuda_header(const std::string& name) {
  return (matches_any(cuda_headers, name) && !matches_any({"cudnn*", "cups"}, name)) ||
         any_toolkit_library(
             [&](const NvidiaLibrary& library) { return matches_any(library.headers, name); });
}

std::optional<std::string> place_of_cuda(const std::vector<std::string>& parts) {
  const std::string& file = parts.back();
  const auto within = [&](const char* folder) { return std::ranges::count(parts, folder) > 0; };
  if (auto below = std::ranges::find(parts, "include"); below < parts.end() - 1) {
    ++below;
    if (!is_cuda_header(*below)) return std::nullopt;
    fs::path place = "include";
    for (; below != parts.end(); ++below) place /= *below;
    return place;
  }
  if (within("stubs")) return file == "libcuda.so" ? std::optional("lib/stubs/libcuda.so") : std::nullopt;
  if (any_toolkit_library([&](const NvidiaLibrary& library) { return library.has_file(file); }))
    return "lib/" + file;
  if (file == "cicc") return "nvvm/bin/cicc";
  if (matches_glob("libdevice.*.bc", file)) return "nvvm/libdevice/" + file;
  if (within("bin") && file.ends_with("link.stub")) return "bin/crt/" + file;
  // Debian's /usr/bin/nvcc is a script that calls the real one by its installed path.
  const bool is_wrapper = parts == std::vector<std::string>{"usr", "bin", "nvcc"};
  if (within("bin") && !is_wrapper && matches_any(cuda_programs, file)) return "bin/" + file;
  return std::nullopt;
}

std::vector<fs::path> expand(const fs::path& folder, const std::string& pattern) {
  glob_t found{};
  glob((backslashed(folder.string(), "*?[\\") + "/" + pattern).c_str(), 0, nullptr, &found);
  std::vector<fs::path> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

void add_files(plan::Component component, const fs::path& root, const fs::path& path, FileMap& files) {
  const auto place = place_of(component, path.lexically_relative(root));
  std::error_code dangling;
  if (!place) return;
  if (fs::is_directory(path, dangling)) {
    for (const auto& below : list_files_below(path)) add_files(component, root, below, files);
  } else if (const fs::path real = fs::canonical(path, dangling); !dangling) {
    files.emplace(*place, real);
  }
}

FileMap files_at(plan::Component component, const fs::path& root) {
  FileMap files;
  for (const char* pattern :
       {"include/*", "include/x86_64-linux-gnu/*", "targets/x86_64-linux/include/*", "extras/CUPTI/include/*",
        "lib64/lib*", "lib/lib*", "lib/x86_64-linux-gnu/lib*", "targets/x86_64-linux/lib/lib*",
        "extras/CUPTI/lib64/lib*", "lib*/stubs/lib*", "lib/nvidia-cuda-toolkit/*/*", "bin/*", "bin/crt/*",
        "nvvm/bin/*", "nvvm/lib*/*"}) {
    for (const auto& path : expand(root, pattern)) add_files(component, root, path, files);
  }
  return files;
}

int defined_number(const std::string& header, const std::string& macro) {
  for (size_t at = header.find("#define " + macro); at != std::string::npos;
       at = header.find("#define " + macro, at + 1)) {
    const Version number = Version::of(trim(std::string_view(header).substr(at + 8 + macro.size(), 32)));
    if (!number.parts.empty()) return number.part(0);
  }
  return -1;
}

std::vector<fs::path> likely_folders(plan::Component component) {
  std::vector<fs::path> folders;
  for (const char* name : {"CUDNN_ROOT", "CUDNN_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const auto folder = environment_variable(name)) folders.emplace_back(*folder);
  }
  if (const auto nvcc = find_program("nvcc"))
    folders.push_back(fs::canonical(*nvcc).parent_path().parent_path());
  for (const char* pattern : {"usr/local/cuda*", "opt/cuda*", "usr", "usr/local"}) {
    for (auto& folder : expand("/", pattern)) folders.push_back(folder.lexically_normal());
  }
  for (const auto& folder : split(environment_variable("LD_LIBRARY_PATH").value_or(""), ':'))
    folders.push_back(fs::path(folder) / "..");
  if (component == plan::Component::cudnn && find_program("python3")) {
    const auto search_path = run_process({{"python3", "-c", "import sys; print(*sys.path, sep='\\n')"}});
    for (const auto& folder : split(search_path.output, '\n'))
      folders.push_back(fs::path(folder) / "nvidia/cudnn");
  }
  return folders;
}

}  // namespace

std::optional<std::string> place_of(plan::Component component, const std::string& name) {
  const auto parts = split(name, '/');
  if (parts.empty() || std::ranges::count(parts, "..") > 0) return std::nullopt;
  return component == plan::Component::cuda ? place_of_cuda(parts) : place_of_cudnn(parts.back());
}

FileMap files_in_folder(plan::Component component, const fs::path& folder) {
  std::vector<fs::path> roots = {folder};
  // A shell completes a folder's name with a slash.
  const fs::path named = folder.has_filename() ? folder : folder.parent_path();
  if (named.filename().string().starts_with("lib")) roots.push_back(named.parent_path());
  for (const char* pattern : {"usr", "cuda", "nvidia/cudnn", "*-archive"}) {
    for (auto& below : expand(folder, pattern)) roots.push_back(std::move(below));
  }
  for (const auto& root : roots) {
    if (auto files = files_at(component, root); !header_version(component, files).parts.empty()) return files;
  }
  return {};
}

bool is_unrequested(const std::string& place, const std::set<std::string>& requested) {
  return place.starts_with("lib/") && any_toolkit_library([&](const NvidiaLibrary& library) {
           return library.has_file(place.substr(4)) && library.on_request() && !library.opened &&
                  !requested.contains(library.name);
         });
}

void keep_requested(FileMap& files, const std::set<std::string>& requested) {
  std::erase_if(files, [&](const auto& file) { return is_unrequested(file.first, requested); });
}

std::string change_stamp(const fs::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return fmt::format("{} {}.{}", file_stamp(file), status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

const NvidiaLibrary& main_library(plan::Component component) {
  for (const auto& each : LinkProfile().modes()) {
    const NvidiaLibrary* const library = find_library(each.first);
    if (library != nullptr && library->component == name_of(component)) return *library;
  }
  throw InputError("the table of libraries has none of {}", name_of(component));
}

Version header_version(plan::Component component, const FileMap& files) {
  const auto text_of = [&](const char* name) {
    return files.contains(name) ? read_file(files.at(name)) : "";
  };
  if (component == plan::Component::cuda) {
    const int number = defined_number(text_of("include/cuda_runtime_api.h"), "CUDART_VERSION");
    return number > 0 ? Version{{number / 1000, number % 1000 / 10}} : Version{};
  }
  const std::string header = text_of("include/cudnn_version.h") + text_of("include/cudnn.h");
  const Version version{{defined_number(header, "CUDNN_MAJOR"), defined_number(header, "CUDNN_MINOR"),
                         defined_number(header, "CUDNN_PATCHLEVEL")}};
  return std::ranges::count(version.parts, -1) > 0 ? Version{} : version;
}

std::vector<Installed> find_installed(plan::Component component) {
  const std::string library = "lib/" + main_library(component).shared.front() + ".so";
  std::map<Version, fs::path> folders;
  std::set<fs::path> seen;
  for (const auto& likely : likely_folders(component)) {
    std::error_code missing;
    const fs::path folder = fs::canonical(likely, missing);
    if (missing || !seen.insert(folder).second) continue;
    const FileMap files = files_in_folder(component, folder);
    const auto found = files.lower_bound(library);
    if (found != files.end() && found->first.starts_with(library))
      folders.emplace(header_version(component, files), folder);
  }
  std::vector<Installed> installed;
  for (const auto& [version, folder] : folders) installed.push_back({version, folder});
  return installed;
}

}  // namespace matrix::provision
