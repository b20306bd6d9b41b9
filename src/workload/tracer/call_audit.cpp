// For LD_AUDIT: notes which libraries are called. The loader's own hooks miss a call through the GOT, and
// before glibc 2.35 every call that is bound at load time. So when a watched library has been mapped, and
// before anything is bound to it, each function's entry in the symbol table in memory is pointed at a thunk.
// The thunk sets a byte of a shared file, which outlives a kill and a fork, and jumps to the function.
// A library that cannot be watched counts as called.
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload/tracer/library_exports.hpp"

namespace matrix::tracer {
namespace {

using PathText = std::array<char, PATH_MAX>;

struct [[gnu::packed]] Thunk {
  std::array<uint8_t, 2> load_r11{0x49, 0xBB};
  uint64_t function = 0;
  uint8_t jump = 0xE9;
  int32_t to_gate = 0;
  uint8_t padding = 0xCC;
};

// A library's constructors call its own functions, so a call from within it does not count.
struct [[gnu::packed]] Gate {
  // mov r10, [rsp]; sub r10, [begin]; cmp r10, [size]; jb on; mov r10, [flag]; mov byte [r10], 1; on: jmp r11
  std::array<uint8_t, 40> code{0x4C, 0x8B, 0x14, 0x24, 0x4C, 0x2B, 0x15, 29,   0,    0,
                               0,    0x4C, 0x3B, 0x15, 30,   0,    0,    0,    0x72, 11,
                               0x4C, 0x8B, 0x15, 29,   0,    0,    0,    0x41, 0xC6, 0x02,
                               0x01, 0x41, 0xFF, 0xE3, 0xCC, 0xCC, 0xCC, 0xCC, 0xCC, 0xCC};
  uint64_t begin = 0;
  uint64_t size = 0;
  char* flag = nullptr;
};

constexpr size_t page_bytes = 4096;
constexpr size_t arena_bytes = 64 << 20;

PathText folder{};
std::span<const uint64_t> watched_sizes;
// Every thunk lies here, and a library's start on a page of their own.
char* arena = nullptr;
size_t arena_used = 0;
using Dladdr = int(const void*, Dl_info*);
Dladdr* real_dladdr = nullptr;

template <typename T>
T* at_address(uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool in_arena(uint64_t address) {
  return address - reinterpret_cast<uint64_t>(arena) < arena_used;
}

// Libraries find their own folder, and each other's, from the address of a function.
int dladdr_through_thunks(const void* address, Dl_info* info) {
  if (in_arena(reinterpret_cast<uint64_t>(address)))
    address = at_address<void>(static_cast<const Thunk*>(address)->function);
  return real_dladdr(address, info);
}

std::span<const char> map_file(const char* path) {
  const int file = ::open(path, O_RDONLY | O_CLOEXEC);
  const auto size = static_cast<size_t>(std::max<off_t>(::lseek(file, 0, SEEK_END), 0));
  const void* const bytes = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  ::close(file);
  return bytes == MAP_FAILED ? std::span<const char>() : std::span(static_cast<const char*>(bytes), size);
}

// The symbol table of a library in memory, which is writable for as long as this lives.
class SymbolTable {
 public:
  explicit SymbolTable(const link_map& map) {
    const std::span<const char> file = map_file(map.l_name);
    if (file.size() >= sizeof(Elf64_Ehdr)) find(file, map.l_addr);
    ::munmap(const_cast<char*>(file.data()), file.size());
    if (!protect(PROT_WRITE)) symbols = {};
  }
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable() { protect(0); }

  std::span<Elf64_Sym> symbols;
  const char* names = nullptr;
  // The end of its last segment, from its load address.
  uint64_t extent = 0;

 private:
  void find(std::span<const char> file, uint64_t base) {
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
    if (header.e_shoff > file.size() || header.e_shnum * sizeof(Elf64_Shdr) > file.size() - header.e_shoff)
      return;
    const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&file[header.e_shoff]), header.e_shnum);
    const auto table = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
    if (table == sections.end() || table->sh_link >= sections.size()) return;
    for (const Elf64_Phdr& segment :
         std::span(reinterpret_cast<const Elf64_Phdr*>(&file[header.e_phoff]), header.e_phnum)) {
      if (segment.p_type != PT_LOAD) continue;
      extent = std::max(extent, segment.p_vaddr + segment.p_memsz);
      if (table->sh_addr - segment.p_vaddr >= segment.p_memsz) continue;
      protection_ = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                    ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      symbols = {at_address<Elf64_Sym>(base + table->sh_addr), table->sh_size / sizeof(Elf64_Sym)};
      names = at_address<char>(base + sections[table->sh_link].sh_addr);
    }
  }

  bool protect(int more) const {
    const auto start = reinterpret_cast<uint64_t>(symbols.data());
    return !symbols.empty() && ::mprotect(at_address<void>(start - start % page_bytes),
                                          start % page_bytes + symbols.size_bytes(), protection_ | more) == 0;
  }

  int protection_ = 0;
};

// Null if there is no room, or no way to write there.
const Gate* divert(const link_map& map, char* flag) {
  const SymbolTable table(map);
  const size_t bytes =
      (sizeof(Gate) + table.symbols.size() * sizeof(Thunk)) / page_bytes * page_bytes + page_bytes;
  if (table.symbols.empty() || arena == MAP_FAILED || bytes > arena_bytes - arena_used) return nullptr;
  char* const start = arena + arena_used;
  if (::mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0) return nullptr;
  const Gate gate{.begin = map.l_addr, .size = table.extent, .flag = flag};
  std::memcpy(start, &gate, sizeof gate);
  const auto thunk_at = [&](size_t index) { return start + sizeof gate + index * sizeof(Thunk); };
  for (size_t index = 0; index < table.symbols.size(); ++index) {
    const Thunk thunk{.function = map.l_addr + table.symbols[index].st_value,
                      .to_gate = static_cast<int32_t>(start - thunk_at(index) - offsetof(Thunk, padding))};
    std::memcpy(thunk_at(index), &thunk, sizeof thunk);
  }
  if (::mprotect(start, bytes, PROT_READ | PROT_EXEC) != 0) return nullptr;
  arena_used += bytes;
  for (size_t index = 0; index < table.symbols.size(); ++index) {
    Elf64_Sym& symbol = table.symbols[index];
    if (export_kind(symbol, table.names + symbol.st_name) == Export::function)
      symbol.st_value = reinterpret_cast<uint64_t>(thunk_at(index)) - map.l_addr;
  }
  return reinterpret_cast<const Gate*>(start);
}

void divert_dladdr(const link_map& map) {
  const SymbolTable table(map);
  for (Elf64_Sym& symbol : table.symbols) {
    if (symbol.st_shndx == SHN_UNDEF || std::strcmp(table.names + symbol.st_name, "dladdr") != 0) continue;
    real_dladdr = at_address<Dladdr>(map.l_addr + symbol.st_value);
    symbol.st_value = reinterpret_cast<uint64_t>(&dladdr_through_thunks) - map.l_addr;
  }
}

// Null for a library that is not watched.
char* flag_of(const char* library) {
  struct stat status{};
  PathText real{};
  PathText path{};
  if (::stat(library, &status) != 0 || std::ranges::count(watched_sizes, status.st_size) == 0 ||
      ::realpath(library, real.data()) == nullptr ||
      std::snprintf(path.data(), path.size(), "%s/%zx", folder.data(),
                    std::hash<std::string_view>()(real.data())) >= PATH_MAX)
    return nullptr;
  const int file = ::open(path.data(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  // A program may go on as another user.
  ::fchmod(file, 0666);
  void* const flag = ::pwrite(file, real.data(), std::strlen(real.data()), 1) > 0
                         ? ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                         : MAP_FAILED;
  ::close(file);
  return flag == MAP_FAILED ? nullptr : static_cast<char*>(flag);
}

[[gnu::constructor]] void start_watching() {
  const char* const named = std::getenv(watch_variable);
  PathText path{};
  if (named == nullptr ||
      std::snprintf(path.data(), path.size(), "%s/%s", named, watched_sizes_file) >= PATH_MAX)
    return;
  std::snprintf(folder.data(), folder.size(), "%s", named);
  const std::span<const char> sizes = map_file(path.data());
  watched_sizes = {reinterpret_cast<const uint64_t*>(sizes.data()), sizes.size() / sizeof(uint64_t)};
  arena = static_cast<char*>(
      ::mmap(nullptr, arena_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)
extern "C" {

[[gnu::visibility("default")]] unsigned la_version(unsigned version) {
  return std::min<unsigned>(version, LAV_CURRENT);
}

// A watched library's cookie is the address of its gate.
[[gnu::visibility("default")]] unsigned la_objopen(link_map* map, Lmid_t space, uintptr_t* cookie) {
  const std::string_view name = map->l_name;
  if (space == LM_ID_BASE && (name.ends_with("/libc.so.6") || name.ends_with("/libdl.so.2")))
    divert_dladdr(*map);
  char* const flag = flag_of(map->l_name);
  if (flag == nullptr) return LA_FLG_BINDFROM;
  const Gate* const gate = divert(*map, flag);
  if (gate == nullptr) *flag = 1;
  *cookie = reinterpret_cast<uintptr_t>(gate);
  return LA_FLG_BINDFROM | LA_FLG_BINDTO;
}

// What dlsym() gives without a thunk, such as a plug-in's table of functions, counts as used. So does a
// library that looks up another's symbols, since it may be registering itself there.
[[gnu::visibility("default")]] uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned /*index*/, uintptr_t* user,
                                                      uintptr_t* owner, unsigned* flags,
                                                      const char* /*name*/) {
  if ((*flags & LA_SYMB_DLSYM) != 0 && *user != *owner && in_arena(*owner)) {
    if (!in_arena(symbol->st_value)) *at_address<const Gate>(*owner)->flag = 1;
    if (in_arena(*user)) *at_address<const Gate>(*user)->flag = 1;
  }
  *flags |= LA_SYMB_NOPLTENTER | LA_SYMB_NOPLTEXIT;
  return symbol->st_value;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter)

}  // namespace matrix::tracer
