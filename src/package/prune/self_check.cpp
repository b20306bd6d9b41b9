#include "package/prune/self_check.hpp"

#include <algorithm>

#include "core/binary/device/unpacker.hpp"
#include "core/binary/host/elf_cross_check.hpp"
#include "core/system/parallel.hpp"
#include "package/prune/elf_layout.hpp"

namespace matrix::prune {
namespace {

// A file as it lies in memory.
class MemoryImage {
 public:
  explicit MemoryImage(Bytes file) : elf_(file), loads_(program_headers(elf_)) {
    std::erase_if(loads_, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
  }

  const std::vector<Elf64_Phdr>& loads() const { return loads_; }

  // From this address to the end of what its segment takes from the file.
  Bytes from(uint64_t address) const {
    for (const Elf64_Phdr& load : loads_) {
      if (address >= load.p_vaddr && address - load.p_vaddr < load.p_filesz)
        return elf_.bytes().substr(load.p_offset, load.p_filesz).substr(address - load.p_vaddr);
    }
    return {};
  }

  bool holds(uint64_t address, Bytes bytes) const {
    while (!bytes.empty()) {
      const Bytes here = from(address).substr(0, bytes.size());
      if (here.empty() || !bytes.starts_with(here)) return false;
      bytes.remove_prefix(here.size());
      address += here.size();
    }
    return true;
  }

  // What it maps below this address.
  uint64_t size_below(uint64_t address) const {
    uint64_t sum = 0;
    for (const Elf64_Phdr& load : loads_) sum += load.p_vaddr < address ? load.p_memsz : 0;
    return sum;
  }

  uint64_t end() const {
    uint64_t end = 0;
    for (const Elf64_Phdr& load : loads_) end = std::max(end, load.p_vaddr + load.p_memsz);
    return end;
  }

  bool aligned() const {
    return std::ranges::all_of(loads_, [](const Elf64_Phdr& load) {
      return load.p_align <= 1 || (load.p_vaddr - load.p_offset) % load.p_align == 0;
    });
  }

 private:
  binary::ElfFile elf_;
  std::vector<Elf64_Phdr> loads_;
};

bool same_image(const binary::FatbinEntry& one, const binary::FatbinEntry& other) {
  if (one.stored == other.stored && !one.part) return true;
  if (one.kind != other.kind || one.arch != other.arch || one.unpacked_bytes != other.unpacked_bytes)
    return false;
  binary::EntryUnpacker first;
  binary::EntryUnpacker second;
  first.open(one);
  second.open(other);
  return first.whole() == second.whole();
}

bool keeps_what_is_loaded(const Fatbin& before, Bytes now, const Selection& selection) {
  if (!now.starts_with(binary::fatbin_signature)) return false;
  const auto size = binary::load<uint64_t>(now, binary::fatbin_signature.size(), "a fatbin");
  const auto entries = binary::find_fatbin_entries(
      binary::slice(now, 0, size + binary::fatbin_signature.size() + sizeof size, "a fatbin"),
      binary::Surroundings::padding_only);
  if (!std::ranges::all_of(entries, &std::string::empty, &binary::FatbinEntry::error)) return false;
  const std::vector<Arch> users = selection.users_of(before);
  const std::vector<binary::FatbinEntry> offered = selection.offered_by(before);
  return std::ranges::all_of(offered, [&](const binary::FatbinEntry& entry) {
    const auto loses = [&](Arch gpu) {
      if (!code_runs_on(entry.kind, entry.arch, gpu)) return false;
      const binary::FatbinEntry& loaded = *loaded_form(offered, gpu);
      return entry.kind == CodeKind::sass || (loaded.kind == entry.kind && loaded.arch == entry.arch);
    };
    return std::ranges::none_of(users, loses) ||
           std::ranges::any_of(entries, [&](const auto& kept) { return same_image(entry, kept); });
  });
}

// The headers are rewritten, and what followed them may have moved. Returns those ranges of the original,
// once the notes and the loader's tables have been found again where the new file says that they are.
std::vector<Range> check_moved_parts(const binary::ElfFile& before, const binary::ElfFile& after,
                                     std::vector<std::string>& faults) {
  const MemoryImage memory(after.bytes());
  const auto table_of = [](const Elf64_Ehdr& header) {
    return Range{header.e_phoff, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr)};
  };
  std::vector<Range> changed = {{0, sizeof(Elf64_Ehdr)}, table_of(before.header())};
  std::map<uint64_t, uint64_t> new_addresses;
  // All before the first section that stayed is the linker's padding, or has moved.
  uint64_t first_unmoved = before.bytes().size();
  for (size_t index = 0; index < before.section_count(); ++index) {
    const binary::ElfSection old = before.section(index);
    if ((old.flags & SHF_ALLOC) == 0 || old.bytes.empty()) continue;
    const uint64_t address = after.section(index).address;
    if (address == old.address) {
      if (old.type != SHT_NOTE && old.name != ".interp") first_unmoved = std::min(first_unmoved, old.offset);
      if (!memory.holds(address, old.bytes) && (old.type == SHT_NOTE || old.name == ".interp"))
        faults.push_back(fmt::format("{} has changed.", old.name));
      continue;
    }
    new_addresses[old.address] = address;
    if (!memory.holds(address, old.bytes))
      faults.push_back(fmt::format("{} is not where it should be.", old.name));
  }
  changed.push_back({0, first_unmoved});
  for (const Elf64_Phdr& segment : program_headers(before)) {
    for (uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto old = binary::load<Elf64_Dyn>(before.bytes(), segment.p_offset + at, "a dynamic entry");
      const auto now = binary::load<Elf64_Dyn>(memory.from(segment.p_vaddr + at), 0, "a dynamic entry");
      const auto moved = new_addresses.find(old.d_un.d_ptr);
      if (moved == new_addresses.end() || now.d_tag != old.d_tag || now.d_un.d_ptr != moved->second) continue;
      changed.push_back({segment.p_offset + at, segment.p_offset + at + sizeof old});
    }
  }
  return changed;
}

}  // namespace

std::vector<std::string> faults_in_memory(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Selection& selection) {
  const MemoryImage before(original);
  const MemoryImage after(pruned);
  std::vector<std::string> faults;
  if (before.aligned() && !after.aligned()) faults.emplace_back("A segment is not aligned.");
  if (before.size_below(before.end()) != after.size_below(before.end()))
    faults.emplace_back("The segments cover other addresses.");
  std::vector<Range> changing = check_moved_parts(binary::ElfFile(original), binary::ElfFile(pruned), faults);
  for (const Fatbin& fatbin : fatbins)
    changing.push_back({fatbin.offset, fatbin.offset + fatbin.bytes.size()});
  std::ranges::sort(changing, {}, &Range::begin);
  for (const Elf64_Phdr& load : before.loads()) {
    const uint64_t shift = load.p_vaddr - load.p_offset;
    uint64_t at = load.p_offset;
    const auto compare_until = [&](uint64_t until) {
      if (at < until && !after.holds(at + shift, original.substr(at, until - at)))
        faults.push_back(fmt::format("Memory differs after address {:#x}.", at + shift));
    };
    for (const Range range : changing) {
      if (!range.overlaps(range_of(load))) continue;
      compare_until(range.begin);
      at = std::max(at, range.end);
    }
    compare_until(range_of(load).end);
    for (const Fatbin& fatbin : fatbins) {
      if (range_of(load).holds({fatbin.offset, fatbin.offset + 1}) &&
          !keeps_what_is_loaded(fatbin, after.from(fatbin.offset + shift), selection))
        faults.push_back(
            fmt::format("The fatbin at {:#x} lost code that a target loads.", fatbin.offset + shift));
    }
  }
  return faults;
}

std::vector<std::string> faults_of_pruned(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Selection& selection) {
  std::array<std::vector<std::string>, 2> faults;
  parallel_for(faults.size(), [&](size_t index) {
    try {
      faults.at(index) = index == 0 ? binary::cross_check_elf(pruned)
                                    : faults_in_memory(original, fatbins, pruned, selection);
    } catch (const InputError& error) {
      faults.at(index) = {fmt::format("It cannot be read: {}.", error.what())};
    }
  });
  std::ranges::move(faults[1], std::back_inserter(faults[0]));
  return faults[0];
}

}  // namespace matrix::prune
