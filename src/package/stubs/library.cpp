#include "package/stubs/library.hpp"

#include <unordered_map>

#include <re2/re2.h>

#include "core/binary/inventory.hpp"
#include "core/system/hash.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "package/loading/library_kinds.hpp"
#include "package/stubs/stub_writer.hpp"
#include "workload/tracer/library_exports.hpp"

namespace matrix::stubs {
namespace {

bool has_fatbins(const binary::ElfFile& elf) {
  return std::ranges::any_of(elf.sections(), [](const binary::ElfSection& section) {
    return section.name == ".nv_fatbin" || section.name == "__nv_relfatbin";
  });
}

// A kernel is launched by the address of the host's function of the same name, which is never called.
std::set<std::string> kernel_names(const Library& library) {
  std::set<std::string> names;
  if (library.nvidias || !has_fatbins(library.elf)) return names;
  binary::read_inventory(library.elf.bytes(), library.name, binary::Depth::kernels)
      .for_each_image([&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) {
        for (const binary::Kernel& kernel : image.kernels) names.insert(kernel.name);
      });
  return names;
}

}  // namespace

// pip's is "torch 2.11.0", conda's "libcufft-12.0.0-h5888daf_0", and dpkg's "libcufft-13-0".
std::string Library::package_name() const {
  static const RE2 of_conda(R"((.+)-\d[^-]*-[^-]*[a-z_][^-]*)");
  std::string plain;
  return RE2::FullMatch(package, of_conda, &plain) ? plain : package.substr(0, package.find(' '));
}

bool Library::can_be_stub() const {
  for (size_t index = 0; index < elf.header().e_phnum; ++index) {
    if (elf.segment(index).p_type == PT_INTERP) return false;
  }
  return elf.header().e_type == ET_DYN && elf.dynamic_symbols().size() > 1 && contains(file_name(), ".so") &&
         !package::is_system_library(file_name()) && !is_stub(elf);
}

bool Library::is_for_gpus() const {
  return has_fatbins(elf) || (nvidias && !package::is_python_module(name));
}

std::optional<Library> read_library(const std::string& name, binary::Bytes bytes, bool licensed) {
  try {
    if (!binary::is_elf64(bytes)) return std::nullopt;
    Library library{.name = name, .elf = binary::ElfFile(bytes)};
    // Wheels hold libcudart.so.12 as libcudart.1a2b3c4d.so.12 too.
    const std::string file = library.file_name();
    library.nvidias = licensed || package::is_nvidia_library(file.substr(0, file.find('.')) + ".so");
    // Damage shows here, and not in what reads these later.
    library.elf.dynamic_strings(DT_NEEDED);
    library.elf.sections();
    library.can_be_stub();
    for ([[maybe_unused]] const binary::ElfSymbol& symbol : library.elf.dynamic_symbols()) {
    }
    return library;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string user_of_data(const Library& library, const std::vector<const Library*>& users) {
  using tracer::Export;
  const std::set<std::string> kernels = kernel_names(library);
  std::unordered_map<std::string_view, Export> unwatched;
  const binary::ElfSymbols symbols = library.elf.dynamic_symbols();
  for (size_t index = 1; index < symbols.size(); ++index) {
    const std::string_view name = symbols[index].name;
    const Export kind = tracer::export_kind(symbols.record(index), name);
    if (kind == Export::data || kind == Export::inlined ||
        (kind == Export::function && kernels.contains(std::string(name))))
      unwatched[name] = kind;
  }
  if (unwatched.empty()) return "";
  std::vector<std::string_view> own_names = library.elf.dynamic_strings(DT_SONAME);
  const std::string file_name = library.file_name();
  own_names.emplace_back(file_name);
  for (const Library* user : users) {
    if (user->elf.bytes().size() == library.elf.bytes().size() && user->elf.bytes() == library.elf.bytes())
      continue;
    const std::vector<std::string_view> needed = user->elf.dynamic_strings(DT_NEEDED);
    const bool links_to_it = std::ranges::find_first_of(needed, own_names) != needed.end();
    for (const binary::ElfSymbol& symbol : user->elf.dynamic_symbols()) {
      if (symbol.defined() && !links_to_it) continue;
      const auto found = unwatched.find(symbol.name);
      if (found == unwatched.end()) continue;
      // A program has its own copy of a library's variable, which the loader fills from the library's.
      if (found->second == Export::inlined ? links_to_it && !symbol.defined() : !symbol.local())
        return fmt::format("{} uses its {}", user->file_name(), shortened(std::string(symbol.name), 60));
    }
  }
  return "";
}

std::vector<std::string> hashes_of(const std::vector<Library>& libraries,
                                   const std::function<bool(size_t)>& wanted) {
  std::vector<std::string> hashes(libraries.size());
  parallel_for(libraries.size(), [&](size_t index) {
    if (wanted(index)) hashes[index] = sha256(libraries[index].elf.bytes());
  });
  return hashes;
}

}  // namespace matrix::stubs
