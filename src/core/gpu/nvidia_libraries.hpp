// The table of NVIDIA's libraries, data/libraries.yaml. A field is named as its key there.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace matrix::inline core {

// A cell fetches `archives` only for a static link, and `tools` only for nvprune or nvcc.
enum class PackageRole { base, archives, tools };
constexpr auto enum_names(PackageRole /*unused*/) {
  return std::array{"base", "archives", "tools"};
}

// Packages that go together, by their names in one registry.
struct PackageGroup {
  std::vector<std::string> names;
  PackageRole role = PackageRole::base;
  // Without this group, the registry does not have the version.
  bool required = false;
  // It holds programs that a build runs, so a cross build takes them from this machine's build of it.
  bool programs = false;
};

// How the version is read from a constant in the library's code.
struct VersionReading {
  // Wildcards.
  std::vector<std::string> functions;
  // The oldest and the newest that a constant may stand for.
  std::array<uint32_t, 2> majors{};
  // A smaller constant is major * 1000 + minor * 100 + patch. From here on, it is major * 10000.
  uint32_t wide_from = 0;
};

struct LibraryLink {
  // The targets that stand for the cell's link line. Messages name the first.
  std::vector<std::string> cmake;
  // The libraries that its archives call.
  std::vector<std::string> needs;
  // For a static link: each flag, and the range of the component's versions that need it.
  std::map<std::string, std::string> flags;
  // For a static link, after all the libraries.
  std::vector<std::string> toolkit_archives;
  // Whether a profile's `relink` makes its two shared libraries anew.
  bool relink = false;
};

struct NvidiaLibrary {
  // As matrix files and results spell it: "cublas".
  std::string name;
  // "cuBLAS".
  std::string title;
  // The axis that picks its version.
  std::string component = "cuda";
  // By default, its component's.
  std::string licence;
  // Its licence lets anyone modify it.
  bool open_source = false;
  // Of its public functions, and after "lib" of its files. With one, it is recognised in binaries.
  std::string prefix;
  // Wildcards for mangled names that only its kernels have. They tell its code from that of a file that links
  // it in.
  std::vector<std::string> kernels;
  VersionReading version;
  // The oldest GPU ("sm_75") that it runs on, and the range of the component's versions for which that holds.
  std::map<std::string, std::string> oldest_gpu;
  // Wildcards for what is in include/, where that is not named like the toolkit's own headers.
  std::vector<std::string> headers;
  // The stems that go on a dynamic link line. The first needs the others.
  std::vector<std::string> shared;
  // Wildcards for the stems that the first opens by names that it builds at run time.
  std::vector<std::string> parts;
  // Whether it ships with a binary that only names it for dlopen. A profiler does not: nothing fails without.
  bool opened = false;
  // It is released apart from the toolkit, and one build serves a whole major version of CUDA.
  bool separate = false;
  // The stems that `drop` may name. After a final `*`, the rest of a stem is its name.
  std::vector<std::string> drop;
  // NVIDIA's smaller packages of it, by title. Each has the same files, but of the parts only these.
  std::map<std::string, std::vector<std::string>> subsets;
  // Wildcards, in link order. Without the first, it has no static form.
  std::vector<std::string> archives;
  // Where this one exists it is the whole library, and any others repeat its members.
  std::string sole_archive;
  // Only a library with this has a link mode.
  std::optional<LibraryLink> link;
  // For a component: the range of its versions that NVIDIA's manifests list.
  std::string in_manifests;
  // By registry.
  std::map<std::string, std::vector<PackageGroup>> packages;

  // Takes a shared library's stem, SONAME or file name.
  bool has_shared(const std::string& file_name) const;
  bool has_part(const std::string& stem) const;
  // The same for any name in lib/.
  bool has_file(const std::string& file_name) const;
  // Whether a cell has it only where its project uses it, or a link profile names it.
  bool on_request() const;
  // The SM that a GPU needs for that version of the component; 0 where the library sets no limit.
  int oldest_sm(const std::string& component_version) const;
};

struct DebianRelease {
  std::string name;
  // Empty until it is released.
  std::string cuda;
};

struct LibraryTable {
  std::string layout;
  // Oldest first.
  std::vector<DebianRelease> debian_releases;
  std::string nvidia_url;
  // The conda packages whose dependencies give the versions in an update such as 12.9.1.
  std::vector<std::string> conda_releases;
  // The Python package whose requirements do the same.
  std::string pip_release;
  std::vector<NvidiaLibrary> libraries;
};

const LibraryTable& library_table();

// These give null where the table has none.
const NvidiaLibrary* find_library(const std::string& name);
const NvidiaLibrary* library_of_shared(const std::string& file_name);
// Throws InputError for a name that the table lacks.
const NvidiaLibrary& library_named(const std::string& name);

// Those that have a link mode, in link order.
std::vector<std::string> linkable_libraries();
const NvidiaLibrary& relinkable_library();

// What `drop` calls this shared library; nothing if it cannot be dropped.
std::optional<std::string> name_for_drop(const std::string& soname);
// The library that a name in `drop` is of. Any name that no library lists is taken for a sub-library.
const NvidiaLibrary& library_of_drop(const std::string& name);

}  // namespace matrix::inline core
