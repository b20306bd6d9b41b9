#include "check/code/kernel_losses.hpp"

#include "core/binary/device/kernel_name.hpp"

namespace matrix::check {
namespace {

using binary::KernelTable;
using binary::KnownKernel;
using binary::StoredForm;

struct Missing {
  const KnownKernel* kernel;
  const StoredForm* form;
  Fallback fallback;
};

Fallback fallback_on(Arch gpu, const KnownKernel* other) {
  const Reach reach = other == nullptr ? Reach::none : other->reach(gpu);
  if (reach == Reach::none) return Fallback::nothing;
  return reach == Reach::jit ? Fallback::ptx : Fallback::other_cubin;
}

bool serves_as_well(const KnownKernel* other, const StoredForm& form, Arch gpu) {
  const StoredForm* const offered = other == nullptr ? nullptr : other->form_for(gpu);
  if (offered == nullptr) return false;
  return form.kind == CodeKind::ptx || (offered->kind == CodeKind::sass && offered->arch.sm >= form.arch.sm);
}

// What `other` leaves in the place of that form of the kernel. Nothing if it is as good.
std::optional<Fallback> loss_of(const KnownKernel& kernel, const StoredForm& form, const KnownKernel* other,
                                const std::vector<Arch>& gpus) {
  std::optional<Fallback> worst;
  for (const Arch gpu : gpus) {
    if (kernel.form_for(gpu) == &form && !serves_as_well(other, form, gpu))
      worst = std::min(worst.value_or(Fallback::other_cubin), fallback_on(gpu, other));
  }
  if (!gpus.empty() || !is_compared(kernel, form, gpus)) return worst;
  const Arch gpu{form.arch.sm};
  const bool kept = form.kind == CodeKind::ptx ? serves_as_well(other, form, gpu)
                                               : other != nullptr && other->has(form.kind, form.arch);
  return kept ? std::nullopt : std::optional(fallback_on(gpu, other));
}

// A kernel whose namespace changed is paired with a kernel that only the other side has: by all the rest of
// its name, or by its function alone where the library's version changed, since its template arguments then
// do too. Each serves once, so fewer instances still show as a loss. Returns those that were paired.
std::vector<Missing> take_renamed(std::vector<Missing>& losses, const KernelTable& from,
                                  const KernelTable& to, const std::vector<Arch>& gpus) {
  std::vector<Missing> renamed;
  std::set<std::pair<const KnownKernel*, CodeForm>> taken;
  for (const bool exact : {true, false}) {
    if (losses.empty()) break;
    const auto key_of = exact ? binary::without_version_namespaces : binary::function_name;
    std::map<std::string, std::vector<std::pair<const KnownKernel*, std::string>>> successors;
    for (const auto& kernel : to.kernels()) {
      if (from.find(kernel.name) == nullptr)
        successors[key_of(kernel.name)].emplace_back(&kernel, binary::namespace_versions(kernel.name));
    }
    std::erase_if(losses, [&](const Missing& missing) {
      const auto found = successors.find(key_of(missing.kernel->name));
      if (found == successors.end() || to.find(missing.kernel->name) != nullptr) return false;
      const std::string versions = binary::namespace_versions(missing.kernel->name);
      const bool paired = std::ranges::any_of(found->second, [&](const auto& successor) {
        return (exact || successor.second != versions) &&
               !loss_of(*missing.kernel, *missing.form, successor.first, gpus) &&
               taken.emplace(successor.first, CodeForm{missing.form->kind, missing.form->arch}).second;
      });
      if (paired) renamed.push_back(missing);
      return paired;
    });
  }
  return renamed;
}

const KernelTable* table_of(const File* file) {
  return file != nullptr && file->kernels ? &file->kernels() : nullptr;
}

// The kernels of the later files. With `only_moved`, those that a file's counterpart had already are left
// out.
std::function<const KernelTable&()> stand_ins(const std::vector<FilePair>& pairs, bool only_moved) {
  return lazy_table([&pairs, only_moved](KernelTable& table) {
    for (const auto& [old, file] : pairs) {
      if (table_of(file) == nullptr) continue;
      const KernelTable* const had = only_moved ? table_of(old) : nullptr;
      for (const KnownKernel& kernel : file->kernels().kernels()) {
        if (had == nullptr || had->find(kernel.name) == nullptr) table.add(kernel);
      }
    }
  });
}

}  // namespace

bool is_compared(const KnownKernel& kernel, const StoredForm& form, const std::vector<Arch>& gpus) {
  if (!gpus.empty())
    return std::ranges::any_of(gpus, [&](Arch gpu) { return kernel.form_for(gpu) == &form; });
  return form.kind != CodeKind::ptx ||
         std::ranges::count(kernel.forms, CodeKind::sass, &StoredForm::kind) == 0;
}

KernelLosses kernels_lost(const Subject& before, const Subject& after, const std::vector<Arch>& gpus) {
  const std::vector<FilePair> pairs = pair_files(before, after);
  const auto moved = stand_ins(pairs, true);
  const auto anywhere = stand_ins(pairs, false);
  using Key = std::tuple<CodeKind, Arch, std::string_view>;
  const auto key_of = [](const Missing& each) {
    return Key(each.form->kind, each.form->arch, each.kernel->name);
  };
  std::map<Key, LostKernel> lost;
  std::set<Key> renamed;
  for (const auto& [old, file] : pairs) {
    if (table_of(old) == nullptr || old->kernels().kernels().empty()) continue;
    const bool has_counterpart = table_of(file) != nullptr && !old->alternative;
    const KernelTable& now = has_counterpart ? file->kernels() : anywhere();
    std::vector<Missing> losses;
    for (const KnownKernel& kernel : old->kernels().kernels()) {
      const KnownKernel* other = now.find(kernel.name);
      if (other == nullptr && has_counterpart && pairs.size() > 1) other = moved().find(kernel.name);
      for (const StoredForm& form : kernel.forms) {
        if (const auto fallback = loss_of(kernel, form, other, gpus))
          losses.push_back({&kernel, &form, *fallback});
      }
    }
    for (const Missing& each : take_renamed(losses, old->kernels(), now, gpus)) renamed.insert(key_of(each));
    for (const Missing& each : losses) {
      LostKernel& kernel =
          lost.try_emplace(key_of(each), LostKernel{each.kernel->name, *each.form, each.fallback})
              .first->second;
      if (!kernel.files.empty()) kernel.form.bytes += each.form->bytes;
      kernel.fallback = std::min(kernel.fallback, each.fallback);
      kernel.files.push_back(old->name);
    }
  }
  KernelLosses losses{.renamed = renamed.size()};
  for (auto& [key, kernel] : lost) losses.kernels.push_back(std::move(kernel));
  return losses;
}

std::vector<const Acceptance*> rules_that_accept(const LostKernel& kernel,
                                                 std::span<const Acceptance> rules) {
  std::vector<const Acceptance*> found;
  for (const Acceptance& rule : rules) {
    if (!rule.kernels || !binary::matches_kernel(rule.kernels->sm, kernel.form.name())) continue;
    const auto& [sm, name, family] = *rule.kernels;
    if ((family == "*" || binary::matches_kernel(family, binary::kernel_family(kernel.symbol))) &&
        (binary::matches_kernel(name, kernel.symbol) ||
         binary::matches_kernel(name, binary::demangle(kernel.symbol))))
      found.push_back(&rule);
  }
  return found;
}

}  // namespace matrix::check
