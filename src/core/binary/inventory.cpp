// Passes, each over all cores: cut every object into regions, find the fatbin entries in them, and decode
// every entry. Work is shared out by piece and by entry, not by object, so that one huge library and an
// archive of thousands of members both keep the cores busy.
#include "core/binary/inventory.hpp"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include <sys/mman.h>

#include "core/binary/device/bare_cubins.hpp"
#include "core/binary/device/decoding.hpp"
#include "core/binary/host/archive.hpp"
#include "core/binary/host/elf_cross_check.hpp"
#include "core/binary/host/pe.hpp"
#include "core/system/files.hpp"
#include "core/system/parallel.hpp"

namespace matrix::binary {
namespace {

constexpr std::string_view outside_sections = "[headers and padding]";
// A longer region is searched by several cores.
constexpr size_t piece_bytes = 4 << 20;

// A section, or the bytes between two. An object's regions cover it exactly once.
struct Region {
  std::string_view section;
  Bytes bytes;
  bool to_search = true;
  Surroundings surroundings = Surroundings::other_data;
  std::vector<FatbinEntry> entries;

  void search() {
    to_search = false;
    if (surroundings == Surroundings::padding_only) {
      entries = find_fatbin_entries(bytes, surroundings);
      return;
    }
    if (!may_hold_images(bytes, bytes.size())) return;
    const char* done = bytes.data();
    const auto search_gap = [&](const char* end) {
      std::ranges::move(find_bare_cubins({done, end}), std::back_inserter(entries));
    };
    for (auto& entry : find_fatbin_entries(bytes, surroundings)) {
      search_gap(entry.stored.data());
      done = entry.stored.data() + entry.stored.size();
      entries.push_back(std::move(entry));
    }
    search_gap(bytes.data() + bytes.size());
  }
};

struct Layout {
  Bytes bytes;
  BinaryFormat format = BinaryFormat::other;
  std::string machine;
  // Only those that hold entries, or have yet to be searched.
  std::vector<Region> regions;
  std::map<std::string_view, uint64_t> bytes_by_section;
  std::optional<ElfFile> host_elf;
  HostCode host;
  // Regions point into its names.
  std::unique_ptr<PeFile> pe;

  void add(Region region) {
    bytes_by_section[region.section] += region.bytes.size();
    if (region.to_search && region.bytes.size() <= piece_bytes) region.search();
    if (region.to_search || !region.entries.empty()) regions.push_back(std::move(region));
  }
};

// -ffunction-sections and -fdata-sections give each function and variable its own: ".text._Z3foov" counts as
// ".text", and ".rela.text._Z3foov" as ".rela.text".
std::string_view section_group(std::string_view name) {
  // What `prune` leaves of nvcc's sections.
  if (name == ".nv_fatbin.part" || name == "__nv_relfatbin.part") return name.substr(0, name.rfind('.'));
  constexpr std::string_view relocations = ".rela";
  const size_t lead = name.starts_with(relocations) ? relocations.size() : 0;
  const std::string_view rest = name.substr(lead);
  for (const std::string_view group : {".text", ".rodata", ".data.rel.ro", ".data", ".gcc_except_table",
                                       ".tdata", ".ltext", ".lrodata", ".ldata"}) {
    // Relocations count by the first part of the name alone.
    if (lead > 0 && group == ".data.rel.ro") continue;
    if (rest.starts_with(group) && rest.substr(group.size()).starts_with('.'))
      return name.substr(0, lead + group.size());
    if (rest == group) break;
  }
  // cuBLAS 13 has 160,000 of ".rela.libcublasLt_" and a hash.
  const size_t hash = name.find_last_not_of("0123456789abcdef") + 1;
  if (hash > 1 && name.size() - hash >= 32 && name[hash - 1] == '_') return name.substr(0, hash - 1);
  return name.empty() ? "[unnamed]" : name;
}

bool is_linker_table(uint32_t type) {
  return type == SHT_RELA || type == SHT_REL || type == SHT_SYMTAB || type == SHT_DYNSYM ||
         type == SHT_STRTAB;
}

void add_regions(std::vector<ElfSection> sections, Layout& layout) {
  std::erase_if(sections, [](const ElfSection& section) { return section.bytes.empty(); });
  std::ranges::stable_sort(sections, {}, &ElfSection::offset);
  uint64_t covered = 0;
  for (const auto& section : sections) {
    const uint64_t end = section.offset + section.bytes.size();
    if (end <= covered) continue;
    if (section.offset > covered) {
      layout.add({outside_sections, layout.bytes.substr(covered, section.offset - covered)});
      covered = section.offset;
    }
    const bool nvcc_made =
        section.name == ".nv_fatbin" || section.name == "__nv_relfatbin" || section.name == ".nv_fatb";
    layout.add({section_group(section.name), layout.bytes.substr(covered, end - covered),
                !is_linker_table(section.type),
                nvcc_made ? Surroundings::padding_only : Surroundings::other_data});
    covered = end;
  }
  if (covered < layout.bytes.size()) layout.add({outside_sections, layout.bytes.substr(covered)});
}

void add_pe(Layout& layout) {
  layout.pe = std::make_unique<PeFile>(read_pe(layout.bytes));
  layout.format = layout.pe->is_library ? BinaryFormat::shared_library : BinaryFormat::executable;
  layout.machine = layout.pe->machine;
  std::vector<ElfSection> sections;
  for (const PeSection& section : layout.pe->sections)
    sections.push_back({.name = section.name, .offset = section.offset, .bytes = section.bytes});
  add_regions(std::move(sections), layout);
}

BinaryFormat format_of(const ElfFile& elf, const Layout& layout) {
  if (elf.header().e_type == ET_REL) return BinaryFormat::object;
  const bool interpreted = layout.bytes_by_section.contains(".interp");
  return elf.header().e_type == ET_DYN && !interpreted ? BinaryFormat::shared_library
                                                       : BinaryFormat::executable;
}

std::string machine_of(const ElfFile& elf) {
  const uint16_t machine = elf.header().e_machine;
  if (machine == EM_X86_64) return "x86-64";
  if (machine == EM_AARCH64) return "aarch64";
  return machine == EM_PPC64 ? "ppc64le" : fmt::format("machine {}", machine);
}

Layout layout_of(Bytes bytes, bool is_ptx) {
  Layout layout{.bytes = bytes};
  if (is_fatbin(bytes)) {
    layout.format = BinaryFormat::fatbin;
    layout.add({"[fatbin]", bytes, true, Surroundings::padding_only});
  } else if (is_ptx) {
    const FatbinEntry whole{
        .kind = CodeKind::ptx, .arch = ptx_arch(bytes), .stored = bytes, .payload = bytes};
    layout.format = BinaryFormat::ptx;
    layout.add({.section = "[ptx]", .bytes = bytes, .to_search = false, .entries = {whole}});
  } else if (is_pe64(bytes)) {
    add_pe(layout);
  } else if (!is_elf(bytes)) {
    layout.add({"[other data]", bytes});
  } else if (const ElfFile elf(bytes); is_cubin(elf)) {
    const FatbinEntry whole{
        .kind = CodeKind::sass, .arch = cubin_arch(elf), .stored = bytes, .payload = bytes};
    layout.format = BinaryFormat::cubin;
    layout.add({.section = "[cubin]", .bytes = bytes, .to_search = false, .entries = {whole}});
  } else {
    add_regions(elf.sections(), layout);
    layout.format = format_of(elf, layout);
    layout.machine = machine_of(elf);
    layout.host_elf = elf;
  }
  return layout;
}

using Tasks = std::vector<std::function<void()>>;

void run_all(const Tasks& tasks) {
  parallel_for(tasks.size(), [&](size_t index) { tasks[index](); });
}

// Most long regions hold no fatbin, which their pieces can show side by side. `tasks` run meanwhile.
void find_entries(std::vector<Layout>& layouts, Tasks tasks) {
  struct Piece {
    Region* region;
    // To the region's end, since an image may start in one piece and go on in the next.
    Bytes bytes;
    bool suspect = false;
  };
  std::vector<Piece> pieces;
  for (auto& layout : layouts) {
    for (auto& region : layout.regions) {
      if (!region.to_search) continue;
      if (region.surroundings == Surroundings::padding_only) {
        tasks.emplace_back([&region] { region.search(); });
        continue;
      }
      for (size_t at = 0; at < region.bytes.size(); at += piece_bytes) {
        pieces.push_back({&region, region.bytes.substr(at)});
      }
    }
  }
  for (auto& piece : pieces) {
    tasks.emplace_back([&piece] { piece.suspect = may_hold_images(piece.bytes, piece_bytes); });
  }
  run_all(tasks);
  tasks.clear();
  for (const auto& [region, bytes, suspect] : pieces) {
    if (suspect && std::exchange(region->to_search, false))
      tasks.emplace_back([&whole = *region] { whole.search(); });
  }
  run_all(tasks);
}

ObjectInventory describe(const Layout& layout, std::string member) {
  ObjectInventory object{.member = std::move(member), .bytes = layout.bytes.size()};
  for (const auto& [section, bytes] : layout.bytes_by_section)
    object.bytes_by_section.emplace(section, bytes);
  for (const auto& region : layout.regions) {
    for (const auto& entry : region.entries) {
      const char* const start = entry.fatbin != nullptr ? entry.fatbin : entry.stored.data();
      object.images.push_back({.kind = entry.kind,
                               .arch = entry.arch,
                               .section = std::string(region.section),
                               .offset = static_cast<uint64_t>(entry.stored.data() - layout.bytes.data()),
                               .bytes = entry.stored.size(),
                               .error = entry.error,
                               .compression = entry.compression,
                               .bare = entry.fatbin == nullptr,
                               .fatbin = static_cast<uint64_t>(start - layout.bytes.data()),
                               .concatenated = entry.part.has_value()});
    }
  }
  return object;
}

std::vector<DecodingJob> jobs_of(const std::vector<Layout>& layouts, std::vector<ObjectInventory>& objects) {
  std::vector<DecodingJob> jobs;
  for (size_t index = 0; index < layouts.size(); ++index) {
    auto image = objects[index].images.begin();
    for (const auto& region : layouts[index].regions) {
      for (const auto& entry : region.entries) jobs.push_back({&entry, &*image++});
    }
  }
  return jobs;
}

// Left to the destructor, this would take one core a twentieth of the whole time, while the others wait.
void unmap_pages(const MappedFile& file) {
  constexpr size_t share = 16 << 20;
  parallel_for(file.bytes().size() / share, [&](size_t index) {
    ::madvise(const_cast<char*>(file.bytes().data()) + index * share, share, MADV_DONTNEED);
  });
}

// A file that is nothing but GPU code, none of which makes sense, is damaged as a whole.
void refuse_if_all_damaged(const Inventory& inventory) {
  if (inventory.format != BinaryFormat::cubin && inventory.format != BinaryFormat::fatbin) return;
  const std::vector<CodeImage>& images = inventory.objects.front().images;
  if (!images.empty() && std::ranges::none_of(images, &std::string::empty, &CodeImage::error)) {
    throw InputError("{}", images.front().error);
  }
}

Inventory take_inventory(Bytes bytes, bool is_ptx, Depth depth, const fs::path& folder) {
  if (bytes.empty()) throw InputError("the file is empty");
  if (!is_binary(bytes) && !is_ptx)
    throw InputError("not a CUDA binary: it is no ELF file, static library, DLL, cubin, fatbin or PTX");
  std::optional<Archive> archive;
  if (is_archive(bytes)) archive.emplace(bytes, folder);
  const std::vector<ArchiveMember> whole_file = {{.bytes = bytes}};
  const auto& members = archive ? archive->members() : whole_file;

  std::vector<Layout> layouts(members.size());
  const auto naming_member = [&](size_t index, const auto& read) {
    return archive ? naming_errors("member " + members[index].name, read) : read();
  };
  parallel_for(members.size(), [&](size_t index) {
    layouts[index] = naming_member(index, [&] { return layout_of(members[index].bytes, is_ptx); });
  });
  Tasks host_reading;
  for (size_t index = 0; index < members.size(); ++index) {
    if (depth == Depth::layout || !layouts[index].host_elf) continue;
    host_reading.emplace_back([&, index] {
      layouts[index].host = naming_member(index, [&] { return read_host_code(*layouts[index].host_elf); });
    });
  }
  find_entries(layouts, std::move(host_reading));

  Inventory inventory{.format = archive ? BinaryFormat::archive : layouts[0].format, .bytes = bytes.size()};
  inventory.objects.resize(members.size());
  parallel_for(members.size(), [&](size_t index) {
    inventory.objects[index] = describe(layouts[index], members[index].name);
  });
  for (size_t index = 0; index < members.size(); ++index) {
    if (inventory.machine.empty()) inventory.machine = layouts[index].machine;
    inventory.host.add(layouts[index].host);
    if (is_thin_archive(bytes)) inventory.bytes += members[index].bytes.size();
  }
  if (!archive) inventory.host = layouts[0].host;
  if (!archive && layouts[0].pe) inventory.imported_dlls = layouts[0].pe->imports;
  decode_images(jobs_of(layouts, inventory.objects), depth);
  refuse_if_all_damaged(inventory);
  if (depth == Depth::thorough && inventory.linked() && is_elf(bytes))
    inventory.disagreements = cross_check_elf(bytes);
  return inventory;
}

}  // namespace

std::map<std::string, uint64_t> Inventory::bytes_by_section() const {
  std::map<std::string, uint64_t> sections;
  uint64_t rest = bytes;
  for (const auto& object : objects) {
    for (const auto& [section, size] : object.bytes_by_section) sections[section] += size;
    rest -= object.bytes;
  }
  if (rest > 0) sections[format == BinaryFormat::archive ? "[archive index]" : "[other data]"] += rest;
  return sections;
}

bool Inventory::has_kernels() const {
  return std::ranges::any_of(objects, [](const ObjectInventory& object) {
    return std::ranges::any_of(object.images, [](const CodeImage& image) { return !image.kernels.empty(); });
  });
}

std::set<CodeForm> Inventory::kernel_forms() const {
  std::set<CodeForm> forms;
  std::set<CodeForm> bare_forms;
  for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    if (!image.kernels.empty()) (image.bare ? bare_forms : forms).insert({image.kind, image.arch});
  });
  return forms.empty() ? bare_forms : forms;
}

bool Inventory::has_unread_forms() const {
  const std::set<CodeForm> forms = kernel_forms();
  bool unread = false;
  for_each_image([&](const ObjectInventory& /*object*/, const CodeImage& image) {
    unread = unread || (!image.error.empty() && !forms.contains({image.kind, image.arch}));
  });
  return unread;
}

bool is_binary_file(const std::filesystem::path& file) {
  return is_binary(MappedFile(file).bytes());
}

bool is_binary(Bytes start) {
  return is_elf(start) || is_archive(start) || is_fatbin(start) || is_pe64(start);
}

bool is_ptx_file(Bytes start, std::string_view name) {
  return name.ends_with(".ptx") && !is_binary(start) && ptx_version(start) > 0;
}

Inventory read_inventory(const fs::path& file, Depth depth) {
  const MappedFile mapped(file);
  Inventory inventory = read_inventory(mapped.bytes(), file.string(), depth, fs::canonical(file));
  unmap_pages(mapped);
  return inventory;
}

Inventory read_inventory(Bytes bytes, const std::string& name, Depth depth, const fs::path& place) {
  Inventory inventory = naming_errors(
      name, [&] { return take_inventory(bytes, is_ptx_file(bytes, name), depth, place.parent_path()); });
  inventory.host.add_file_name(place.empty() ? name : place.string());
  inventory.name = name;
  return inventory;
}

}  // namespace matrix::binary
