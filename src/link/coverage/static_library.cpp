#include "link/coverage/static_library.hpp"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/gpu/library_name.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"

namespace matrix::link {
namespace {

using Names = std::unordered_set<std::string_view>;

struct Symbols {
  std::vector<std::string_view> defined;
  std::vector<std::string_view> strongly_defined;
  // Strong and visible from outside.
  std::vector<std::string_view> functions;
  // Without weak references, which pull nothing in.
  std::vector<std::string_view> undefined;
  std::vector<std::string_view> weakly_undefined;
  size_t initialisers = 0;
  // The linker gives such a section __start_ and __stop_ symbols.
  bool has_bounded_section = false;
};

// Archives also hold cubins and LTO bitcode, which take no part in a host link's search.
std::optional<binary::ElfFile> host_object(const Member& member) {
  if (!binary::is_elf(member.stored.bytes)) return std::nullopt;
  const binary::ElfFile elf(member.stored.bytes);
  return binary::is_cubin(elf) ? std::nullopt : std::optional(elf);
}

Symbols symbols_of(const Member& member) {
  Symbols symbols;
  const auto elf = host_object(member);
  if (!elf) return symbols;
  for (const binary::ElfSymbol& symbol : elf->symbols()) {
    if (symbol.local()) continue;
    if (symbol.defined()) symbols.defined.push_back(symbol.name);
    if (symbol.defined() && symbol.binding == STB_GLOBAL) symbols.strongly_defined.push_back(symbol.name);
    if (symbol.weak() && !symbol.defined()) symbols.weakly_undefined.push_back(symbol.name);
    if (symbol.weak()) continue;
    if (!symbol.defined()) {
      symbols.undefined.push_back(symbol.name);
    } else if (symbol.type == STT_FUNC && ELF64_ST_VISIBILITY(symbol.other) == STV_DEFAULT) {
      symbols.functions.push_back(symbol.name);
    }
  }
  for (const binary::ElfSection& section : elf->sections()) {
    if (section.type == SHT_INIT_ARRAY || section.name.starts_with(".ctors"))
      symbols.initialisers += section.size / sizeof(Elf64_Addr);
    symbols.has_bounded_section |=
        (section.flags & SHF_ALLOC) != 0 && !contains(section.name, ".") && section.name != "__nv_module_id";
  }
  return symbols;
}

// Which member a linker takes for a symbol: the first that defines it, in the archive that it is searching.
class SymbolIndex {
 public:
  SymbolIndex(const std::vector<Member>& members, const std::vector<Symbols>& symbols) {
    for (MemberId id = 0; id < members.size(); ++id) {
      const bool same_archive = id > 0 && members[id].archive == members[id - 1].archive;
      archive_of_.push_back(same_archive ? archive_of_.back() : id);
      for (const auto name : symbols[id].defined) {
        auto& definers = definers_[name];
        if (!definers.empty()) repeated_.insert(name);
        if (definers.empty() || archive_of_[definers.back()] != archive_of_[id]) definers.push_back(id);
      }
    }
  }

  std::optional<Definition> find(std::string_view symbol, std::optional<MemberId> user = {}) const {
    const auto found = definers_.find(symbol);
    if (found == definers_.end()) return std::nullopt;
    for (const MemberId definer : found->second) {
      if (user && archive_of_[definer] == archive_of_[*user]) return Definition{found->first, definer};
    }
    return Definition{found->first, found->second.front()};
  }

  bool is_repeated(std::string_view symbol) const { return repeated_.contains(symbol); }

 private:
  Names repeated_;
  std::vector<size_t> archive_of_;
  std::unordered_map<std::string_view, std::vector<MemberId>> definers_;
};

void find_needs(Member& member, MemberId id, const Symbols& symbols, const SymbolIndex& index) {
  std::unordered_set<MemberId> seen;
  std::unordered_set<MemberId> sure;
  for (const auto name : symbols.undefined) {
    const auto definition = index.find(name, id);
    if (!definition) continue;
    if (seen.insert(definition->member).second) member.needs.push_back(*definition);
    if (!index.is_repeated(name) && sure.insert(definition->member).second)
      member.sure_needs.push_back(definition->member);
  }
}

// What including <iostream> is enough to make an object refer to.
bool is_compilers_own(std::string_view symbol) {
  return symbol == "_GLOBAL_OFFSET_TABLE_" || symbol == "__dso_handle" || symbol == "__cxa_atexit" ||
         symbol.starts_with("_ZNSt8ios_base4Init") || symbol == "_ZSt21ios_base_library_initv";
}

// Code may find what is in any other section by that section's bounds.
bool is_plain_data(const binary::CodeImage& image) {
  constexpr std::array sections = {".data", ".rodata", ".ldata", ".lrodata"};
  return std::ranges::any_of(sections, [&](const char* name) { return image.section.starts_with(name); });
}

// Whether the member could take effect in a library that holds it, though nothing there refers to it.
bool may_act_unnamed(const Member& member, const Symbols& its, const SymbolIndex& index) {
  const auto is_repeated = [&](std::string_view name) { return index.is_repeated(name); };
  // It may override a weak definition, or be an entry of a table that the linker gathers.
  if (std::ranges::any_of(its.strongly_defined, is_repeated) || its.has_bounded_section) return true;
  // The one initialiser is nvcc's, which ties each kernel to its stub. Only a call can then launch it.
  const auto calls = [&](std::string_view name) { return std::ranges::count(its.undefined, name) > 0; };
  if (its.initialisers == 1 && calls("__cudaRegisterFatBinary") && calls("__cudaRegisterFunction"))
    return false;
  if (!std::ranges::all_of(member.images, is_plain_data)) return true;
  return its.initialisers > 0 &&
         (!std::ranges::all_of(its.undefined, is_compilers_own) || !its.weakly_undefined.empty() ||
          std::ranges::any_of(its.defined, is_repeated));
}

// Where code that no public function reaches may still come into play.
std::vector<Definition> other_entries(const std::vector<Member>& members, const std::vector<Symbols>& symbols,
                                      const SymbolIndex& index) {
  std::vector<Definition> entries;
  for (MemberId id = 0; id < members.size(); ++id) {
    if (members[id].orphan && may_act_unnamed(members[id], symbols[id], index)) entries.push_back({"", id});
    for (const auto name : symbols[id].weakly_undefined) {
      if (const auto definition = index.find(name, id)) entries.push_back(*definition);
    }
  }
  return entries;
}

std::vector<Definition> exported_by(const fs::path& reference, const SymbolIndex& index) {
  // Sub-libraries export their insides too, for each other.
  const std::string stem = library_stem(reference.filename());
  const NvidiaLibrary* const library = library_of_shared(stem);
  const std::string prefix = library != nullptr && library->has_part(stem) ? library->prefix : "";
  const MappedFile file(reference);
  std::vector<Definition> exports;
  naming_errors(reference.string(), [&] {
    for (const binary::ElfSymbol& symbol : binary::ElfFile(file.bytes()).dynamic_symbols()) {
      if (!symbol.defined() || symbol.local() || !symbol.name.starts_with(prefix)) continue;
      if (const auto definition = index.find(symbol.name)) exports.push_back(*definition);
    }
  });
  return exports;
}

std::vector<Definition> uncalled_functions(const std::vector<Symbols>& symbols) {
  Names called;
  for (const auto& member : symbols) called.insert(member.undefined.begin(), member.undefined.end());
  std::vector<Definition> functions;
  for (MemberId id = 0; id < symbols.size(); ++id) {
    for (const auto name : symbols[id].functions) {
      if (!called.contains(name)) functions.push_back({name, id});
    }
  }
  return functions;
}

// A kernel's host side is global unless the kernel is static, but that does not make it part of the API.
void remove_launch_stubs(std::vector<Definition>& functions, const std::vector<Member>& members) {
  Names kernels;
  for (const auto& member : members) {
    for (const auto& image : member.images) {
      for (const auto& kernel : image.kernels) kernels.insert(kernel.symbol());
    }
  }
  std::erase_if(functions, [&](const Definition& function) {
    return kernels.contains(function.symbol) || contains(function.symbol, "__device_stub_");
  });
}

bool is_own_code(const binary::ElfSymbol& symbol) {
  return symbol.defined() && (symbol.binding == STB_GLOBAL || (symbol.local() && symbol.type == STT_FUNC));
}

// Empty for a binary that has lost its local symbols: its exports say little of what was linked.
Names symbols_in(binary::Bytes binary) {
  Names names;
  const binary::ElfFile elf(binary);
  bool has_local_functions = elf.header().e_type == ET_REL;
  for (const binary::ElfSymbol& symbol : elf.symbols()) {
    if (symbol.defined()) names.insert(symbol.name);
    // The C runtime's start files put this static function in every program and shared library.
    has_local_functions = has_local_functions || symbol.name == "frame_dummy";
  }
  return has_local_functions ? names : Names{};
}

}  // namespace

bool Member::holds_kernels() const {
  return std::ranges::any_of(images, [](const binary::CodeImage& image) { return !image.kernels.empty(); });
}

StaticLibrary::StaticLibrary(const std::vector<fs::path>& archives, const std::vector<fs::path>& references) {
  for (const auto& file : archives) {
    const auto& stored = archives_.emplace_back(file).members();
    binary::Inventory inventory = binary::read_inventory(file);
    for (size_t index = 0; index < stored.size(); ++index) {
      members_.push_back({file, stored[index], std::move(inventory.objects.at(index).images)});
    }
  }
  std::vector<Symbols> symbols(members_.size());
  parallel_for(members_.size(), [&](MemberId id) {
    const Member& member = members_[id];
    symbols[id] = naming_errors(fmt::format("{}: member {}", member.archive.string(), member.stored.name),
                                [&] { return symbols_of(member); });
  });
  const SymbolIndex index(members_, symbols);
  for (MemberId id = 0; id < members_.size(); ++id) find_needs(members_[id], id, symbols[id], index);

  for (const auto& reference : references) {
    std::ranges::copy(exported_by(reference, index), std::back_inserter(public_functions_));
  }
  if (!references.empty() && !members_.empty() && public_functions_.empty()) {
    throw InputError("{} exports nothing that {} defines, so they are not the same library",
                     references.front().string(), archives.front().string());
  }
  if (references.empty()) public_functions_ = uncalled_functions(symbols);
  remove_launch_stubs(public_functions_, members_);
  std::ranges::sort(public_functions_, {}, &Definition::symbol);

  const Pulls reached = follow(public_functions_);
  for (MemberId id = 0; id < members_.size(); ++id) members_[id].orphan = !reached[id];
  const Pulls in_play = follow(other_entries(members_, symbols, index));
  for (MemberId id = 0; id < members_.size(); ++id) {
    members_[id].inert = members_[id].orphan && !in_play[id];
    if (members_[id].orphan && symbols[id].initialisers > 0 && !members_[id].holds_kernels()) {
      note_registrar(id, symbols[id].undefined);
    }
  }
}

void StaticLibrary::note_registrar(MemberId registrar, const std::vector<std::string_view>& undefined) {
  for (const auto name : undefined) registrars_by_symbol_[name].push_back(registrar);
  const Pulls reached = follow({{"", registrar}});
  for (MemberId id = 0; id < members_.size(); ++id) {
    if (reached[id] && members_[id].orphan) registrars_by_orphan_[id].push_back(registrar);
  }
}

Pulls StaticLibrary::follow(const std::vector<Definition>& start) const {
  Pulls pulls(members_.size());
  std::vector<MemberId> queue;
  const auto take = [&](const Definition& definition, std::optional<MemberId> from) {
    if (pulls[definition.member]) return;
    pulls[definition.member] = Pull{definition.symbol, from};
    queue.push_back(definition.member);
  };
  for (const auto& definition : start) take(definition, std::nullopt);
  for (size_t next = 0; next < queue.size();) {
    const MemberId from = queue[next++];
    for (const auto& need : members_[from].needs) take(need, from);
  }
  return pulls;
}

std::vector<MemberId> StaticLibrary::registrars(MemberId holder, const binary::Kernel& kernel) const {
  if (const auto named = registrars_by_symbol_.find(kernel.symbol()); named != registrars_by_symbol_.end()) {
    return named->second;
  }
  const auto reaching = registrars_by_orphan_.find(holder);
  return reaching != registrars_by_orphan_.end() ? reaching->second : std::vector<MemberId>{};
}

std::vector<std::optional<bool>> StaticLibrary::members_in(const fs::path& binary) const {
  std::vector<std::optional<bool>> linked(members_.size());
  const MappedFile file(binary);
  const Names present = naming_errors(binary.string(), [&] { return symbols_in(file.bytes()); });
  if (present.empty()) return linked;

  // Only a name that one member alone defines is evidence of that member.
  std::unordered_map<std::string_view, std::optional<MemberId>> owners;
  for (MemberId id = 0; id < members_.size(); ++id) {
    const auto elf = host_object(members_[id]);
    if (!elf) continue;
    for (const binary::ElfSymbol& symbol : elf->symbols()) {
      if (!is_own_code(symbol)) continue;
      if (const auto [owner, first] = owners.try_emplace(symbol.name, id); !first) owner->second.reset();
    }
  }
  for (const auto& [name, owner] : owners) {
    if (owner) linked[*owner] = linked[*owner].value_or(false) || present.contains(name);
  }
  return linked;
}

}  // namespace matrix::link
