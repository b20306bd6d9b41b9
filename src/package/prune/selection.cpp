// A target keeps every cubin that runs on it, lower minors too: libraries choose kernels by GPU model, and
// not only by what the driver would prefer. PTX stays where the driver would compile it, and where it has a
// kernel that the loaded code lacks. Relocatable code stays only for a GPU that has no linked cubin, since
// the driver then links it.
#include "package/prune/selection.hpp"

#include <algorithm>

#include "core/binary/kernel_table.hpp"
#include "workload/tracer/protocol.hpp"

namespace matrix::prune {
namespace {

using binary::EntryUnpacker;
using binary::FatbinEntry;

CodeForm form_of(const FatbinEntry& entry) {
  return {entry.kind, entry.arch};
}

bool is_shadowed(const FatbinEntry& ptx, const Fatbin& fatbin, CodeForm loaded) {
  EntryUnpacker unpacker;
  const auto kernels = [&](const FatbinEntry& entry) {
    unpacker.open(entry);
    return entry.kind == CodeKind::ptx ? binary::ptx_kernels(unpacker)
                                       : binary::cubin_kernels(unpacker.whole());
  };
  try {
    std::set<std::string> names;
    for (const FatbinEntry& entry : fatbin.entries) {
      if (form_of(entry) != loaded) continue;
      for (binary::Kernel& kernel : kernels(entry)) names.insert(std::move(kernel.name));
    }
    return std::ranges::all_of(kernels(ptx),
                               [&](const binary::Kernel& each) { return names.contains(each.name); });
  } catch (const InputError&) {
    return false;
  }
}

// The newest plain PTX that `first` can take, or else the oldest that there is.
std::optional<Arch> ptx_for_gpus_from(Arch first, const std::vector<FatbinEntry>& entries) {
  std::set<Arch> plain;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind == CodeKind::ptx && entry.arch.suffix == 0) plain.insert(entry.arch);
  }
  if (plain.empty()) return std::nullopt;
  const auto later = plain.upper_bound(first);
  return later == plain.begin() ? *later : *std::prev(later);
}

}  // namespace

Selection::Selection(Options options, const std::vector<Fatbin>& fatbins, std::vector<Arch> every_gpu)
    : options_(std::move(options)), targets_(options_.gpus.empty() ? std::move(every_gpu) : options_.gpus) {
  if (options_.only_loaded_cubins && options_.workload) loaded_ = options_.workload->loaded_cubins();
  for (const Fatbin& fatbin : fatbins) {
    if (fatbin.role == FatbinRole::device_linked) links_.push_back(offered_by(fatbin));
  }
}

bool Selection::is_dropped(const FatbinEntry& entry) const {
  return options_.dropped_kinds.contains(entry.kind) ||
         (entry.kind == CodeKind::sass && options_.dropped_cubins.contains(entry.arch.sm));
}

std::vector<FatbinEntry> Selection::offered_by(const Fatbin& fatbin) const {
  std::vector<FatbinEntry> entries = fatbin.entries;
  std::erase_if(entries, [&](const FatbinEntry& entry) { return is_dropped(entry); });
  return entries;
}

// Nothing in the file tells which link took which source file, so every link must have the cubin.
bool Selection::is_linked_for(const Fatbin& relocatable, Arch gpu) const {
  const std::vector<FatbinEntry> offered = offered_by(relocatable);
  const FatbinEntry* const own = loaded_form(offered, gpu);
  return !links_.empty() && std::ranges::all_of(links_, [&](const std::vector<FatbinEntry>& link) {
    return reach_of(link, gpu) == Reach::native &&
           !runs_only_on_new_drivers(loaded_form(link, gpu)->arch, gpu) &&
           (own == nullptr || own->kind != CodeKind::sass || own->arch.sm <= loaded_form(link, gpu)->arch.sm);
  });
}

bool Selection::is_idle(const Fatbin& fatbin, Arch gpu) const {
  // What the driver compiles from PTX cannot be matched with its source.
  if (!loaded_.contains(gpu) || reach_of(fatbin.entries, gpu) != Reach::native) return false;
  EntryUnpacker unpacker;
  return std::ranges::none_of(fatbin.entries, [&](const FatbinEntry& entry) {
    if (entry.kind != CodeKind::sass || !cubin_runs_on(entry.arch, gpu)) return false;
    try {
      unpacker.open(entry);
      return loaded_.at(gpu).contains(tracer::cubin_hash(unpacker.whole()));
    } catch (const InputError&) {
      return true;
    }
  });
}

std::vector<Arch> Selection::users_of(const Fatbin& fatbin) const {
  std::vector<Arch> users = targets_;
  std::erase_if(users, [&](Arch gpu) {
    return (fatbin.role == FatbinRole::relocatable && is_linked_for(fatbin, gpu)) || is_idle(fatbin, gpu);
  });
  return users;
}

std::vector<bool> Selection::kept_of(const Fatbin& fatbin, KnownShadows& known) const {
  const std::vector<Arch> users = users_of(fatbin);
  const std::vector<FatbinEntry> offered = offered_by(fatbin);
  const auto asked_for = options_.ptx_from ? ptx_for_gpus_from(*options_.ptx_from, offered) : std::nullopt;
  const auto is_needed = [&](size_t index) {
    const FatbinEntry& entry = fatbin.entries[index];
    // A program may hand LTO IR to nvJitLink, which compiles it as the driver does PTX.
    if (entry.kind == CodeKind::lto)
      return options_.ptx_from ||
             std::ranges::any_of(targets_, [&](Arch gpu) { return ptx_runs_on(entry.arch, gpu); });
    std::set<CodeForm> loaded;
    for (const Arch gpu : users) {
      if (code_runs_on(entry.kind, entry.arch, gpu)) loaded.insert(form_of(*loaded_form(offered, gpu)));
    }
    if (entry.kind == CodeKind::sass) return !loaded.empty();
    if (asked_for == entry.arch || loaded.contains(form_of(entry))) return true;
    return std::ranges::any_of(loaded, [&](CodeForm form) {
      const auto [answer, is_new] = known.try_emplace({index, form});
      if (is_new) answer->second = is_shadowed(entry, fatbin, form);
      return !answer->second;
    });
  };
  std::vector<bool> kept;
  for (size_t index = 0; index < fatbin.entries.size(); ++index)
    kept.push_back(!is_dropped(fatbin.entries[index]) && is_needed(index));
  // Images that nvcc --concat packed together stay or go together.
  for (size_t first = 0, end = 0; first < kept.size(); first = end) {
    bool any = false;
    for (; end < kept.size() && fatbin.entries[end].payload.data() == fatbin.entries[first].payload.data();
         ++end)
      any = any || kept[end];
    std::fill_n(kept.begin() + static_cast<ptrdiff_t>(first), end - first, any);
  }
  return kept;
}

}  // namespace matrix::prune
