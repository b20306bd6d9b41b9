#include "package/prune/self_check.hpp"

#include <algorithm>

#include "core/binary/device/unpacker.hpp"
#include "core/binary/host/elf_cross_check.hpp"
#include "core/system/parallel.hpp"
#include "package/prune/elf_writer.hpp"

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

  uint64_t size() const {
    uint64_t sum = 0;
    for (const Elf64_Phdr& load : loads_) sum += load.p_memsz;
    return sum;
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
  if (one.stored == other.stored) return true;
  if (one.kind != other.kind || one.arch != other.arch || one.unpacked_bytes != other.unpacked_bytes)
    return false;
  binary::EntryUnpacker first;
  binary::EntryUnpacker second;
  first.open(one);
  second.open(other);
  return first.whole() == second.whole();
}

bool keeps_what_is_loaded(const Fatbin& before, Bytes now, const Options& options) {
  if (!now.starts_with(binary::fatbin_signature)) return false;
  const auto size = binary::load<uint64_t>(now, binary::fatbin_signature.size(), "a fatbin");
  const auto entries = binary::find_fatbin_entries(
      binary::slice(now, 0, size + binary::fatbin_signature.size() + sizeof size, "a fatbin"),
      binary::Surroundings::padding_only);
  if (!std::ranges::all_of(entries, &std::string::empty, &binary::FatbinEntry::error)) return false;
  return std::ranges::all_of(before.entries, [&](const binary::FatbinEntry& entry) {
    const auto loses = [&](Arch gpu) {
      if (!code_runs_on(entry.kind, entry.arch, gpu)) return false;
      const binary::FatbinEntry& loaded = *loaded_form(before.entries, gpu);
      return (entry.kind == CodeKind::sass || (loaded.kind == entry.kind && loaded.arch == entry.arch)) &&
             !idle_in_workload(before, gpu, options);
    };
    return std::ranges::any_of(entries, [&](const auto& kept) { return same_image(entry, kept); }) ||
           (!options.gpus.empty() && std::ranges::none_of(options.gpus, loses));
  });
}

}  // namespace

std::vector<std::string> faults_in_memory(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Options& options) {
  const MemoryImage before(original);
  const MemoryImage after(pruned);
  std::vector<std::string> faults;
  if (before.aligned() && !after.aligned()) faults.emplace_back("A segment is not aligned.");
  if (before.size() != after.size()) faults.emplace_back("The segments cover other addresses.");
  // These two are rewritten where they are mapped.
  const Elf64_Ehdr header = binary::ElfFile(original).header();
  const Fatbin start{0, original.substr(0, sizeof header)};
  const Fatbin table{header.e_phoff, original.substr(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr))};
  std::vector<const Fatbin*> changing = {&start, &table};
  for (const Fatbin& fatbin : fatbins) changing.push_back(&fatbin);
  std::ranges::stable_sort(changing, {}, &Fatbin::offset);
  for (const Elf64_Phdr& load : before.loads()) {
    const uint64_t shift = load.p_vaddr - load.p_offset;
    const uint64_t end = load.p_offset + load.p_filesz;
    uint64_t at = load.p_offset;
    const auto compare_until = [&](uint64_t until) {
      if (at < until && !after.holds(at + shift, original.substr(at, until - at)))
        faults.push_back(fmt::format("Memory differs after address {:#x}.", at + shift));
    };
    for (const Fatbin* const each : changing) {
      if (each->offset < load.p_offset || each->offset >= end) continue;
      compare_until(each->offset);
      at = each->offset + each->bytes.size();
      if (!each->entries.empty() && !keeps_what_is_loaded(*each, after.from(each->offset + shift), options))
        faults.push_back(
            fmt::format("The fatbin at {:#x} lost code that a target loads.", each->offset + shift));
    }
    compare_until(end);
  }
  return faults;
}

std::vector<std::string> faults_of_pruned(Bytes original, const std::vector<Fatbin>& fatbins, Bytes pruned,
                                          const Options& options) {
  std::array<std::vector<std::string>, 2> faults;
  parallel_for(faults.size(), [&](size_t index) {
    try {
      faults.at(index) =
          index == 0 ? binary::cross_check_elf(pruned) : faults_in_memory(original, fatbins, pruned, options);
    } catch (const InputError& error) {
      faults.at(index) = {fmt::format("It cannot be read: {}.", error.what())};
    }
  });
  std::ranges::move(faults[1], std::back_inserter(faults[0]));
  return faults[0];
}

}  // namespace matrix::prune
