// For LD_AUDIT: notes each file that the loader maps, and hands it a replacement where there is one. That
// reaches what LD_LIBRARY_PATH cannot: an RPATH, and a dlopen by full path. See rtld-audit(7).
#include <algorithm>
#include <cstring>

#include <link.h>
#include <sys/mman.h>

#include "workload/tracer/log.hpp"

namespace matrix::tracer {
namespace {

std::string_view replacements;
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

// glibc gives constructors the arguments of main.
[[gnu::constructor]] void start(int /*count*/, char** arguments, char** environment) {
  const int file = open_in_trace(replacements_file, O_RDONLY);
  const auto size = static_cast<size_t>(std::max<off_t>(::lseek(file, 0, SEEK_END), 0));
  if (const void* const bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0); bytes != MAP_FAILED)
    replacements = {static_cast<const char*>(bytes), size};
  ::close(file);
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

[[gnu::visibility("default")]] char* la_objsearch(const char* name, uintptr_t* /*cookie*/,
                                                  unsigned /*flag*/) {
  substituted = std::strchr(name, '/') != nullptr ? replacement_of(name) : nullptr;
  if (substituted != nullptr && *substituted == '\0') return nullptr;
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
