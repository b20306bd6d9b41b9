#include "link/coverage/kernel_fates.hpp"

#include <algorithm>
#include <set>

#include "core/text/units.hpp"

namespace matrix::link {
namespace {

// One copy of a kernel: in a member, or else in a reference.
struct Copy {
  const binary::CodeImage* image;
  const binary::Kernel* kernel;
  std::optional<MemberId> member;
};

bool is_cubin_for(const binary::CodeImage& image, Arch arch) {
  return image.kind == CodeKind::sass && image.arch == arch;
}

bool is_ptx_for(const binary::CodeImage& image, Arch arch) {
  return image.kind == CodeKind::ptx && code_runs_on(image.kind, image.arch, arch);
}

LibraryKernel describe(Arch arch, bool ptx_only, const std::vector<Copy>& copies,
                       const StaticLibrary& library) {
  LibraryKernel kernel{.arch = arch, .name = copies.front().kernel->name, .ptx_only = ptx_only};
  std::vector<const Copy*> held;
  for (const auto serves : {is_cubin_for, is_ptx_for}) {
    for (const auto& copy : copies) {
      if (copy.member && serves(*copy.image, arch)) held.push_back(&copy);
    }
    if (!held.empty()) break;
  }
  std::ranges::stable_partition(held,
                                [&](const Copy* copy) { return library.members()[*copy->member].orphan; });
  for (const Copy* copy : held) kernel.holders.push_back(*copy->member);
  // The last holder is one that public functions reach, if any is, and that copy needs no orphan to reach it.
  if (!held.empty()) kernel.registrars = library.registrars(*held.back()->member, *held.back()->kernel);
  return kernel;
}

}  // namespace

bool LibraryKernel::runs_on_any(const std::vector<Arch>& gpus) const {
  const CodeKind kind = ptx_only ? CodeKind::ptx : CodeKind::sass;
  return gpus.empty() || std::ranges::any_of(gpus, [&](Arch gpu) { return code_runs_on(kind, arch, gpu); });
}

Reach LibraryKernel::reach_in(const binary::KernelTable& table) const {
  const binary::KnownKernel* const known = table.find(name);
  if (known == nullptr) return Reach::none;
  std::vector<binary::StoredForm> forms = known->forms;
  std::erase_if(forms, [&](const auto& form) { return form.kind == CodeKind::sass && form.arch != arch; });
  return reach_of(forms, arch);
}

bool LibraryKernel::has_use(const Uses& uses) const {
  std::optional<bool> used;
  for (const auto* ids : {&holders, &registrars}) {
    for (const MemberId id : *ids) used = std::max(used, uses[id]);
  }
  return used.value_or(true);
}

bool LinkOutcome::stripped() const {
  return std::ranges::none_of(members, [](const auto& member) { return member.has_value(); });
}

LinkOutcome outcome_of(const StaticLibrary& library, const std::filesystem::path& file,
                       const binary::Inventory& inventory, bool pruned) {
  LinkOutcome outcome{.members = library.members_in(file)};
  outcome.kernels.add(inventory);
  outcome.kept = members_kept(library, outcome.members, outcome.kernels, pruned);
  outcome.uses = members_in_use(library, outcome.kept);
  return outcome;
}

std::vector<LibraryKernel> list_kernels(const std::vector<binary::Inventory>& references,
                                        const StaticLibrary& library) {
  std::unordered_map<std::string_view, std::vector<Copy>> copies_by_name;
  const auto add = [&](const binary::CodeImage& image, std::optional<MemberId> member) {
    for (const auto& kernel : image.kernels) copies_by_name[kernel.name].push_back({&image, &kernel, member});
  };
  for (const auto& reference : references) {
    reference.for_each_image(
        [&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) { add(image, {}); });
  }
  for (MemberId id = 0; id < library.members().size(); ++id) {
    for (const auto& image : library.members()[id].images) add(image, id);
  }

  std::vector<LibraryKernel> kernels;
  for (const auto& [name, copies] : copies_by_name) {
    std::set<Arch> cubins;
    std::set<Arch> ptx;
    for (const auto& copy : copies)
      (copy.image->kind == CodeKind::sass ? cubins : ptx).insert(copy.image->arch);
    for (const Arch arch : cubins.empty() ? ptx : cubins) {
      kernels.push_back(describe(arch, cubins.empty(), copies, library));
    }
  }
  std::ranges::sort(kernels, {},
                    [](const LibraryKernel& kernel) { return std::pair(kernel.arch, kernel.name); });
  return kernels;
}

bool depends_on_orphan(const LibraryKernel& kernel, const StaticLibrary& library) {
  return !kernel.registrars.empty() ||
         (!kernel.holders.empty() && library.members()[kernel.holders.front()].orphan);
}

std::vector<MemberId> missing_registrars(const LibraryKernel& kernel, const StaticLibrary& library,
                                         const LinkOutcome& outcome) {
  std::vector<MemberId> missing;
  for (const MemberId registrar : kernel.registrars) {
    const bool orphans_added =
        library.members()[kernel.holders.back()].orphan && kernel.reach_in(outcome.kernels) != Reach::none;
    if (!outcome.members[registrar].value_or(orphans_added)) missing.push_back(registrar);
  }
  return missing;
}

Fate fate_of(const LibraryKernel& kernel, const StaticLibrary& library, const LinkOutcome& outcome) {
  const Reach reach = kernel.reach_in(outcome.kernels);
  if (reach != Reach::none) {
    if (!missing_registrars(kernel, library, outcome).empty()) return Fate::lost;
    return reach == Reach::native ? Fate::present : Fate::jit_only;
  }
  if (kernel.holders.empty()) return Fate::never_in_archive;
  return depends_on_orphan(kernel, library) && kernel.has_use(outcome.uses) ? Fate::lost : Fate::unused;
}

MemberId culprit_of(const LibraryKernel& kernel, const StaticLibrary& library) {
  return library.members()[kernel.holders.front()].orphan ? kernel.holders.front()
                                                          : kernel.registrars.front();
}

std::string undecoded_note(const std::vector<const binary::Inventory*>& binaries,
                           const StaticLibrary& library) {
  std::vector<std::string_view> errors;
  const auto look_at = [&](const binary::CodeImage& image) {
    if (!image.error.empty()) errors.push_back(image.error);
  };
  for (const binary::Inventory* binary : binaries) {
    binary->for_each_image(
        [&](const binary::ObjectInventory& /*object*/, const binary::CodeImage& image) { look_at(image); });
  }
  for (const auto& member : library.members()) std::ranges::for_each(member.images, look_at);
  if (errors.empty()) return "";
  return fmt::format("{} could not be decoded, so the kernels in there are not counted ({})",
                     count_of(errors.size(), "fatbin item"), errors.front());
}

}  // namespace matrix::link
