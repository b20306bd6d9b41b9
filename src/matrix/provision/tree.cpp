#include "matrix/provision/tree.hpp"

#include "core/binary/host/dynamic_section.hpp"
#include "core/binary/host/elf.hpp"
#include "core/system/hash.hpp"

namespace matrix::provision {
namespace {

// nvcc reads this from beside the path that it was called by.
constexpr const char* nvcc_profile = R"profile(TOP = $(_HERE_)/..
CICC_PATH = $(TOP)/nvvm/bin
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(CICC_PATH):$(_HERE_):
LD_LIBRARY_PATH += $(TOP)/lib:
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib/stubs" "-L$(TOP)/lib"
)profile";
// From CUDA 13 on. CMake refuses a folder that is named here and does not exist.
constexpr const char* cccl_profile = R"profile(SYSTEM_INCLUDES += "-isystem" "$(TOP)/include/cccl" $(_SPACE_)
)profile";

// Empty for a tree without nvcc.
std::string profile_for(const FileMap& files) {
  if (!files.contains("bin/nvcc")) return "";
  const auto next = files.lower_bound("include/cccl/");
  const bool has_cccl = next != files.end() && next->first.starts_with("include/cccl/");
  return std::string(nvcc_profile) + (has_cccl ? cccl_profile : "");
}

bool is_shared_library(const std::string& place) {
  return matches_glob("lib/lib*.so*", place);
}

void link(const fs::path& file, const fs::path& place) {
  fs::create_directories(place.parent_path());
  if (!fs::is_symlink(place)) fs::create_symlink(file, place);
}

// One folder may hold several cuDNNs, and only the headers' own may be used.
bool belongs_to(const Version& cudnn, const fs::path& file, const std::string& soname) {
  const auto version_in = [](const std::string& name) {
    const size_t at = name.find(".so.");
    return at == std::string::npos ? Version() : Version::of(name.substr(at + 4)).first(3);
  };
  return cudnn.starts_with(version_in(soname)) && cudnn.starts_with(version_in(file.filename()));
}

std::vector<SharedLibrary> read_libraries(plan::Component component, const FileMap& files,
                                          const Version& version) {
  std::map<std::string, SharedLibrary> by_stem;
  std::set<fs::path> seen;
  for (const auto& [place, file] : files) {
    // A zip file stores a link as a small file that holds the target's name.
    if (!is_shared_library(place) || !seen.insert(file).second || !binary::is_elf_file(file)) continue;
    auto section = binary::read_dynamic_section(file);
    SharedLibrary library{section.soname.empty() ? file.filename().string() : section.soname, file,
                          section.needed};
    if (contains(library.soname, "/")) throw InputError("{}: its SONAME is a path", file.string());
    if (component == plan::Component::cudnn && !belongs_to(version, file, library.soname)) continue;
    for (const auto& name : section.named) library.named.push_back(library_stem(name));
    by_stem.emplace(library.stem(), library);
  }
  std::vector<SharedLibrary> libraries;
  for (auto& entry : by_stem) libraries.push_back(std::move(entry.second));
  return libraries;
}

}  // namespace

const SharedLibrary* Tree::library(const std::string& stem) const {
  const auto found = std::ranges::find(libraries, stem, &SharedLibrary::stem);
  return found == libraries.end() ? nullptr : &*found;
}

std::vector<fs::path> Tree::archives(const std::string& pattern) const {
  auto found = list_folder(lib());
  std::erase_if(found, [&](const fs::path& file) { return !matches_glob(pattern, file.filename()); });
  return found;
}

std::vector<fs::path> Tree::archives_of(const NvidiaLibrary& library) const {
  auto found = archives(library.sole_archive);
  if (!found.empty()) return found;
  for (const auto& pattern : library.archives) {
    std::ranges::move(archives(pattern), std::back_inserter(found));
    if (found.empty()) break;
  }
  return found;
}

std::vector<fs::path> Tree::shared_files_of(const NvidiaLibrary& library) const {
  std::vector<fs::path> files;
  for (const auto& each : libraries) {
    if (library.has_shared(each.soname)) files.emplace_back(each.file);
  }
  return files;
}

std::optional<fs::path> Tree::program(const std::string& name) const {
  return fs::exists(home / "bin" / name) ? std::optional(home / "bin" / name) : std::nullopt;
}

void require_cpu(const fs::path& file, Cpu cpu, const std::string& owner) {
  if (!binary::is_elf_file(file)) return;
  const std::string start = read_file(file, sizeof(Elf64_Ehdr));
  const uint16_t machine = binary::load<Elf64_Ehdr>(start, 0, "the ELF header").e_machine;
  if (machine != (cpu == Cpu::aarch64 ? EM_AARCH64 : EM_X86_64))
    throw InputError("{} has {}, which is not built for {}", owner, file.filename().string(), name_of(cpu));
}

Tree assemble_tree(Store& store, plan::Component component, const FileMap& files, const std::string& origin,
                   const std::string& unpinned) {
  const Version version = header_version(component, files);
  if (version.parts.empty()) {
    throw plan::Unavailable(
        "{} has no {} headers ({}); a runtime package or image is not enough", origin,
        plan::title_of(component),
        component == plan::Component::cuda ? "include/cuda_runtime_api.h" : "include/cudnn.h");
  }
  Tree tree{.component = component, .version = version.text()};
  // Other paths in the store already say what is in the files.
  std::string content = profile_for(files) + unpinned;
  std::set<fs::path> outside;
  for (const auto& [place, file] : files) {
    const bool stored = file.string().starts_with(store.root().string() + "/");
    content += place + "\n" + (stored ? file.string() : change_stamp(file)) + "\n";
    if (!stored) outside.insert(file.parent_path());
  }
  for (const auto& folder : outside) {
    const bool covered =
        !tree.outside.empty() && folder.string().starts_with(tree.outside.back().string() + "/");
    if (!covered) tree.outside.push_back(folder);
  }
  const Recipe recipe{
      "trees", name_of(component) + tree.version, {{"files", sha256(content)}, {"layout", "1"}}};
  tree.home = store.obtain(recipe, [&](const fs::path& home) {
    const auto libraries = read_libraries(component, files, version);
    for (const auto& [place, file] : files) {
      if (!is_shared_library(place)) link(file, home / place);
    }
    for (const auto& library : libraries) {
      link(library.file, home / "lib" / library.soname);
      link(library.file, home / "lib" / (library.stem() + ".so"));
    }
    link("lib", home / "lib64");
    if (files.contains("bin/nvcc")) write_file(home / "bin/nvcc.profile", profile_for(files));
    write_json(home / "libraries.json", as_json(libraries));
  });
  tree.libraries = from_json<std::vector<SharedLibrary>>(read_json(tree.home / "libraries.json"));
  return tree;
}

}  // namespace matrix::provision
