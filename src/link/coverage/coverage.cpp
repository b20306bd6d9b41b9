#include "link/coverage/coverage.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "core/binary/device/kernel_name.hpp"
#include "core/gpu/library_name.hpp"
#include "core/system/files.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "link/coverage/kernel_fates.hpp"
#include "link/minimal/minimal.hpp"

namespace matrix::link {
namespace {

void count(LibraryCoverage& coverage, Arch arch, Fate fate) {
  constexpr std::array fields = {&KernelCounts::present, &KernelCounts::lost,
                                 &KernelCounts::unused,  &KernelCounts::never_in_archive,
                                 &KernelCounts::pruned,  &KernelCounts::jit_only};
  KernelCounts& counts = coverage.by_sm[arch.name()];
  ++counts.reference;
  ++(counts.*fields.at(static_cast<size_t>(fate)));
}

Fate fate_in(const binary::KernelTable& shipped, const LibraryKernel& kernel, Fate if_absent) {
  const Reach reach = kernel.reach_in(shipped);
  if (reach == Reach::none) return if_absent;
  return reach == Reach::native ? Fate::present : Fate::jit_only;
}

void add_note(LibraryCoverage& coverage, const std::string& note) {
  if (!note.empty()) coverage.note += (coverage.note.empty() ? "" : "; ") + note;
}

std::vector<binary::Inventory> read_all(const std::vector<fs::path>& files) {
  std::vector<binary::Inventory> inventories;
  for (const auto& file : files) inventories.push_back(binary::read_inventory(file));
  return inventories;
}

std::vector<const binary::Inventory*> pointers_to(const std::vector<binary::Inventory>& inventories) {
  std::vector<const binary::Inventory*> pointers;
  for (const auto& inventory : inventories) pointers.push_back(&inventory);
  return pointers;
}

bool ships(const fs::path& reference, const BuiltCell& cell) {
  return std::ranges::any_of(cell.shipped, [&](const ShippedPath& file) {
    return library_stem(file.name) == library_stem(reference.filename());
  });
}

void measure_dynamic(const LinkedLibrary& linked, const BuiltCell& cell, LibraryCoverage& coverage) {
  const std::vector<binary::Inventory> references = read_all(linked.references);
  binary::KernelTable shipped;
  for (size_t index = 0; index < references.size(); ++index) {
    if (ships(linked.references[index], cell)) shipped.add(references[index]);
  }
  const StaticLibrary no_archives({}, {});
  for (const auto& kernel : list_kernels(references, no_archives)) {
    count(coverage, kernel.arch, fate_in(shipped, kernel, Fate::pruned));
  }
  add_note(coverage, undecoded_note(pointers_to(references), no_archives));
}

// Whether the cell's options leave the kernel out on purpose. For either list, no GPUs stands for all.
bool is_pruned(const LibraryKernel& kernel, Fate fate, const std::vector<Arch>& archs,
               const std::vector<Arch>& minimal_gpus) {
  if (fate == Fate::present || kernel.holders.empty()) return false;
  return !kernel.runs_on_any(archs) || (fate == Fate::lost && !kernel.runs_on_any(minimal_gpus));
}

// It is linked from whole archives, so it can lack only what was pruned and what they never had.
void measure_relinked(const LinkedLibrary& linked, const BuiltCell& cell, LibraryCoverage& coverage) {
  std::vector<fs::path> files;
  for (const auto& file : cell.shipped) {
    if (file.library == linked.name) files.push_back(file.file);
  }
  const std::vector<binary::Inventory> made = read_all(files);
  const binary::KernelTable shipped(made);
  const std::vector<Arch> archs = parse_archs(cell.link.archs);
  const std::vector<binary::Inventory> references = read_all(linked.references);
  const StaticLibrary no_archives({}, {});
  for (const auto& kernel : list_kernels(references, no_archives)) {
    const Fate fate = fate_in(shipped, kernel, Fate::never_in_archive);
    count(coverage, kernel.arch, fate == Fate::present || kernel.runs_on_any(archs) ? fate : Fate::pruned);
  }
  add_note(coverage, "relinked from the archives");
  add_note(coverage, undecoded_note(pointers_to(made), no_archives));
}

// A stripped payload does not show its members, but the mode says which orphans were on its link line.
size_t assume_registrars(const LinkedLibrary& linked, const StaticLibrary& library,
                         const std::vector<LibraryKernel>& kernels, const std::vector<Arch>& gpus,
                         LinkOutcome& outcome) {
  const Pulls added = linked.mode == LinkMode::minimal
                          ? link_members(library, choose_orphans(library, kernels, gpus))
                          : Pulls(library.members().size());
  size_t assumed = 0;
  for (const auto& kernel : kernels) {
    for (const MemberId id : kernel.registrars) {
      if (outcome.members[id]) continue;
      outcome.members[id] = linked.mode == LinkMode::whole_archive || added[id].has_value();
      ++assumed;
    }
  }
  return assumed;
}

using CubinsByName = std::unordered_map<std::string_view, std::vector<Arch>>;

// `present` holds the cubins that the build has and registers, oldest first.
std::vector<std::string> superseding_cubins(const LibraryKernel& lost, const CubinsByName& present) {
  std::vector<std::string> names;
  const auto found = present.find(lost.name);
  if (found == present.end()) return names;
  for (const Arch arch : found->second) {
    const Arch gpu{arch.sm};
    const std::array both = {CodeForm{CodeKind::sass, lost.arch}, CodeForm{CodeKind::sass, arch}};
    if (lost.runs_on_any({gpu}) && loaded_form(both, gpu) == &both.back()) names.push_back(arch.name());
  }
  return names;
}

std::vector<LostKernels> group_lost(const std::vector<const LibraryKernel*>& lost,
                                    const CubinsByName& present, const std::string& name,
                                    const StaticLibrary& library) {
  std::map<std::tuple<Arch, MemberId, std::vector<std::string>>, LostKernels> groups;
  for (const LibraryKernel* kernel : lost) {
    const MemberId id = culprit_of(*kernel, library);
    const Member& member = library.members()[id];
    const std::vector<std::string> superseding = superseding_cubins(*kernel, present);
    const LostKernels none_yet{.library = name,
                               .archive = member.archive.filename(),
                               .member = member.stored.name,
                               .member_bytes = member.stored.bytes.size(),
                               .sm = kernel->arch.name(),
                               .superseded_by = superseding};
    auto& names = groups.try_emplace({kernel->arch, id, superseding}, none_yet).first->second.names_by_family;
    names[binary::kernel_family(kernel->name)].push_back(binary::demangle(std::string(kernel->name)));
  }
  std::vector<LostKernels> list;
  for (auto& [place, group] : groups) list.push_back(std::move(group));
  return list;
}

void measure_static(const LinkedLibrary& linked, const BuiltCell& cell, const std::vector<Arch>& gpus,
                    LibraryMeasure& measure) {
  const StaticLibrary library(linked.archives, linked.references);
  const std::vector<binary::Inventory> references = read_all(linked.references);
  const std::vector<LibraryKernel> kernels = list_kernels(references, library);
  const binary::Inventory payload = binary::read_inventory(cell.payload());
  LinkOutcome outcome = outcome_of(library, cell.payload(), payload, !cell.link.archs.empty());
  const bool stripped = outcome.stripped();
  const size_t assumed = assume_registrars(linked, library, kernels, gpus, outcome);
  const std::vector<Arch> archs = parse_archs(cell.link.archs);
  const std::vector<Arch> minimal_gpus = linked.mode == LinkMode::minimal ? gpus : std::vector<Arch>();

  std::vector<const LibraryKernel*> lost;
  CubinsByName present;
  for (const auto& kernel : kernels) {
    Fate fate = fate_of(kernel, library, outcome);
    if (is_pruned(kernel, fate, archs, minimal_gpus)) fate = Fate::pruned;
    count(measure.coverage, kernel.arch, fate);
    if (fate == Fate::lost) lost.push_back(&kernel);
    if (fate == Fate::present) present[kernel.name].push_back(kernel.arch);
  }
  measure.lost_kernels = group_lost(lost, present, linked.name, library);

  std::vector<const binary::Inventory*> binaries = pointers_to(references);
  binaries.push_back(&payload);
  add_note(measure.coverage, undecoded_note(binaries, library));
  if (assumed > 0) {
    add_note(measure.coverage, fmt::format("the payload's symbols do not show {}, so the link mode decided",
                                           count_of(assumed, "registering member")));
  }
  if (stripped && !lost.empty()) add_note(measure.coverage, stripped_note);
  if (references.empty()) {
    add_note(measure.coverage,
             "with no shared library as a reference, public functions were inferred from the archives");
  }
}

}  // namespace

bool is_relinked(const LinkedLibrary& library, const BuiltCell& cell) {
  return cell.link.relinks(library.name);
}

LibraryMeasure measure_library(const LinkedLibrary& library, const BuiltCell& cell,
                               const std::vector<Arch>& gpus) {
  LibraryMeasure measure{.coverage = {.library = library.name, .mode = name_of(library.mode)}};
  if (is_relinked(library, cell)) {
    measure_relinked(library, cell, measure.coverage);
  } else if (library.mode == LinkMode::dynamic) {
    measure_dynamic(library, cell, measure.coverage);
  } else {
    measure_static(library, cell, gpus, measure);
  }
  return measure;
}

bool holds_part_of(const fs::path& binary, const LinkedLibrary& library) {
  const StaticLibrary archives(library.archives, library.references);
  const auto members = archives.members_in(binary);
  if (std::ranges::any_of(members, [](std::optional<bool> shown) { return shown.value_or(false); }))
    return true;
  const std::vector<LibraryKernel> kernels = list_kernels({}, archives);
  if (kernels.empty()) return std::ranges::none_of(members, [](auto shown) { return shown.has_value(); });
  const binary::KernelTable kept(std::vector{binary});
  return std::ranges::any_of(
      kernels, [&](const LibraryKernel& kernel) { return kernel.reach_in(kept) == Reach::native; });
}

Coverage combine(std::vector<LibraryMeasure> measures) {
  Coverage coverage;
  for (auto& measure : measures) {
    for (const auto& [sm, counts] : measure.coverage.by_sm) {
      coverage.lost += counts.lost;
      if (counts.lost > 0) coverage.lost_by_sm[sm] += counts.lost;
    }
    coverage.libraries.push_back(std::move(measure.coverage));
    std::ranges::move(measure.lost_kernels, std::back_inserter(coverage.lost_kernels));
  }
  return coverage;
}

}  // namespace matrix::link
