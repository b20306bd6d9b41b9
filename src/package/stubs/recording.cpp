// A library can work without being called: its constructors may register it with another, as PyTorch's
// extensions and cuDNN's engines do. To do so it must import something of that other one. So a library counts
// as only loaded if it imports nothing but the system's symbols and the C functions of CUDA's libraries.
#include "package/stubs/recording.hpp"

#include <unordered_set>

#include <spdlog/spdlog.h>

#include "package/loading/library_kinds.hpp"
#include "workload/tracer/library_exports.hpp"

namespace matrix::stubs {
namespace {

bool is_no_framework(std::string_view name) {
  return package::is_system_library(std::string(name)) || package::is_nvidia_library(std::string(name));
}

// A program has its own copy of each that it uses.
bool is_libc_variable(std::string_view name) {
  return name == "stdin" || name == "stdout" || name == "stderr" || name.ends_with("environ") ||
         name.starts_with("__progname") || name.starts_with("program_invocation") ||
         name == "__libc_single_threaded";
}

bool is_cuda_function(const binary::ElfSymbol& symbol) {
  const std::string_view name = symbol.name.substr(symbol.name.starts_with("__") ? 2 : 0);
  return symbol.type == STT_FUNC && (name.starts_with("cu") || name.starts_with("nv") ||
                                     name.starts_with("npp") || name.starts_with("nccl"));
}

bool may_register_itself(const Library& library, const std::vector<const Library*>& opened) {
  std::unordered_set<std::string_view> imports;
  for (const binary::ElfSymbol& symbol : library.elf.dynamic_symbols()) {
    if (!symbol.defined() && !tracer::is_of_cpp_runtime(symbol.name)) imports.insert(symbol.name);
  }
  for (const Library* other : opened) {
    const std::vector<std::string_view> soname = other->elf.dynamic_strings(DT_SONAME);
    const std::string name = soname.empty() ? other->file_name() : std::string(soname.front());
    if (package::is_system_library(name) || name.starts_with("libcupti")) continue;
    for (const binary::ElfSymbol& symbol : other->elf.dynamic_symbols()) {
      if (symbol.defined() && imports.contains(symbol.name) && !is_libc_variable(symbol.name) &&
          !(other->nvidias && is_cuda_function(symbol)))
        return true;
    }
  }
  return false;
}

bool links_to_nvidias(const Library& library) {
  return std::ranges::any_of(library.elf.dynamic_strings(DT_NEEDED), [](std::string_view name) {
    return package::is_nvidia_library(std::string(name));
  });
}

}  // namespace

Recording::Recording(const std::vector<Library>& libraries, bool only_for_gpus)
    : libraries_(libraries), only_for_gpus_(only_for_gpus) {}

bool Recording::is_candidate(const Library& library) const {
  return library.can_be_stub() && (!only_for_gpus_ || library.is_for_gpus());
}

std::set<uint64_t> Recording::watched_sizes() const {
  std::set<uint64_t> sizes;
  for (const Library& library : libraries_) {
    if (is_candidate(library) &&
        (library.nvidias || std::ranges::all_of(library.elf.dynamic_strings(DT_NEEDED), is_no_framework)))
      sizes.insert(library.elf.bytes().size());
  }
  return sizes;
}

Workload Recording::workload(TracedCommand command, const std::map<std::string, Use>& seen,
                             const std::vector<Library>& others) const {
  std::vector<const Library*> opened;
  // The input's own users of a library's data are looked for when it is pruned, since they may be stubs then.
  std::vector<const Library*> outside;
  for (const Library& library : others) outside.push_back(opened.emplace_back(&library));
  for (const Library& library : libraries_) {
    if (seen.contains(library.name)) opened.push_back(&library);
  }
  // Another build of a caller may make other calls, so the callers are recorded too.
  const std::vector<std::string> hashes = hashes_of(libraries_, [&](size_t index) {
    const Library& library = libraries_[index];
    return is_candidate(library) ||
           (seen.contains(library.name) && !package::is_system_library(library.file_name()) &&
            (!only_for_gpus_ || library.is_for_gpus() || links_to_nvidias(library)));
  });
  Workload workload{.commands = {std::move(command)}};
  for (size_t index = 0; index < libraries_.size(); ++index) {
    const Library& library = libraries_[index];
    if (hashes[index].empty()) continue;
    Use use = seen.contains(library.name) ? seen.at(library.name) : Use::unopened;
    if (use == Use::loaded &&
        (may_register_itself(library, opened) || !user_of_data(library, outside).empty())) {
      spdlog::debug("{} was not called, but may be used in another way", library.name);
      use = Use::called;
    }
    const auto copy = std::ranges::find(workload.files, hashes[index], &TracedFile::sha256);
    if (copy != workload.files.end()) {
      copy->use = std::max(copy->use, use);
    } else {
      workload.files.push_back({library.name, library.elf.bytes().size(), hashes[index], use});
    }
  }
  // The loader does without an auditor that it cannot load, and everything would then seem unused.
  if (std::ranges::count(workload.files, Use::called, &TracedFile::use) == 0)
    throw EnvironmentError(
        "--workload: the command ran on the GPU, but was not seen to call any of the input's libraries for "
        "GPUs");
  return workload;
}

}  // namespace matrix::stubs
