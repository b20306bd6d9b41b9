// For LD_AUDIT: notes each file that the loader maps, and hands it a replacement where there is one. That
// reaches what LD_LIBRARY_PATH cannot: an RPATH, and a dlopen by full path. See rtld-audit(7).
#include <algorithm>
#include <cstring>
#include <utility>

#include <link.h>
#include <sys/mman.h>

#include "workload/tracer/log.hpp"

namespace matrix::tracer {
namespace {

std::string_view replacements;
std::string_view swaps;
// What the latest search gave the loader in place of its own choice. The loader keeps the name that it chose.
const char* substituted = nullptr;

const char* replacement_of(const char* file) {
  Path real{};
  if (replacements.empty() || ::realpath(file, real.data()) == nullptr) return nullptr;
  for (const char* from = replacements.data(); from < replacements.data() + replacements.size();) {
    const char* const to = from + std::strlen(from) + 1;
    if (std::strcmp(from, real.data()) == 0) return to;
    from = to + std::strlen(to) + 1;
  }
  return nullptr;
}

// Without the hash that auditwheel adds.
std::string_view stem_of(std::string_view name) {
  constexpr size_t hash_digits = 8;
  const std::string_view stem = name.substr(0, name.find(".so"));
  const size_t dash = stem.find_last_not_of("0123456789abcdef");
  return dash != std::string_view::npos && dash + 1 + hash_digits == stem.size() && stem[dash] == '-'
             ? stem.substr(0, dash)
             : stem;
}

// By the name alone, so that it holds wherever the program keeps its own copy.
const char* swap_for(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  const size_t dot = name.find(".so.");
  if (dot == std::string_view::npos && !name.ends_with(".so")) return nullptr;
  const std::string_view version = dot == std::string_view::npos ? "" : name.substr(dot + 4);
  const std::string_view stem = stem_of(name);
  for (const char* at = swaps.data(); at < swaps.data() + swaps.size();) {
    const auto next = [&] { return std::string_view(std::exchange(at, at + std::strlen(at) + 1)); };
    const std::string_view pattern = next();
    const std::string_view major = next();
    const char* const file = next().data();
    const bool fits =
        pattern.ends_with('*') ? stem.starts_with(pattern.substr(0, pattern.size() - 1)) : stem == pattern;
    if (fits && (major.empty() || version.empty() || version.substr(0, version.find('.')) == major))
      return file;
  }
  return nullptr;
}

std::string_view mapped(const char* name) {
  const int file = open_in_trace(name, O_RDONLY);
  const auto size = static_cast<size_t>(std::max<off_t>(::lseek(file, 0, SEEK_END), 0));
  const void* const bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  return bytes != MAP_FAILED ? std::string_view(static_cast<const char*>(bytes), size) : "";
}

// glibc gives constructors the arguments of main.
[[gnu::constructor]] void start(int /*count*/, char** arguments, char** environment) {
  replacements = mapped(replacements_file);
  swaps = mapped(swaps_file);
  // The kernel has loaded the program itself, so it starts over.
  if (const char* const program = replacement_of("/proc/self/exe")) {
    ::execve(program, arguments, environment);
    std::perror(program);
    std::_Exit(127);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
extern "C" {

[[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  substituted = flag == LA_SER_ORIG ? swap_for(name) : nullptr;
  if (substituted != nullptr && *substituted == '\0') log_line("hidden ", name);
  if (substituted == nullptr && std::strchr(name, '/') != nullptr) substituted = replacement_of(name);
  if (substituted != nullptr && *substituted == '\0') {
    substituted = nullptr;
    return nullptr;
  }
  return const_cast<char*>(substituted != nullptr ? substituted : name);
}

[[gnu::visibility("default")]] unsigned la_objopen(link_map* map, Lmid_t /*space*/, uintptr_t* /*cookie*/) {
  const char* const name = substituted != nullptr ? substituted : map->l_name;
  if (Path real{}; ::realpath(*name == '\0' ? "/proc/self/exe" : name, real.data()) != nullptr)
    log_line("opened ", real.data());
  substituted = nullptr;
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)

}  // namespace matrix::tracer
