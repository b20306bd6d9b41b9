#include "package/diff/diff.hpp"

#include <algorithm>
#include <set>

#include "core/binary/device/kernel_name.hpp"
#include "core/binary/kernel_table.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"
#include "package/diff/release_changes.hpp"
#include "package/diff/size_causes.hpp"
#include "package/inspect/package_subject.hpp"

namespace matrix::package {
namespace {

std::vector<ChangedKernel> describe(const std::vector<check::LostKernel>& lost, bool with_fallback) {
  std::vector<ChangedKernel> kernels(lost.size());
  parallel_for(lost.size(), [&](size_t index) {
    const auto& [symbol, form, fallback, files] = lost[index];
    kernels[index] = {form.name(), binary::demangle(symbol),
                      symbol,      binary::kernel_family(symbol),
                      form.bytes,  with_fallback ? std::optional(fallback) : std::nullopt,
                      files};
  });
  return kernels;
}

void sort_out_losses(const std::vector<check::LostKernel>& losses, const std::vector<Acceptance>& rules,
                     Diff& diff) {
  std::set<const Acceptance*> used;
  std::vector<ChangedKernel> described = describe(losses, true);
  for (size_t index = 0; index < losses.size(); ++index) {
    const auto accepting = check::rules_that_accept(losses[index], rules);
    used.insert(accepting.begin(), accepting.end());
    (accepting.empty() ? diff.lost_kernels : diff.allowed_kernels).push_back(std::move(described[index]));
  }
  for (const Acceptance& rule : rules) {
    if (rule.kernels && !used.contains(&rule))
      diff.notes.push_back("this allow-list rule matches no loss: " + rule.reason);
  }
}

std::map<CodeForm, uint64_t> compared_forms(const binary::KernelTable& table, const std::vector<Arch>& gpus) {
  std::map<CodeForm, uint64_t> counts;
  for (const binary::KnownKernel& kernel : table.kernels()) {
    for (const binary::StoredForm& form : kernel.forms) {
      if (check::is_compared(kernel, form, gpus)) ++counts[{form.kind, form.arch}];
    }
  }
  return counts;
}

void count_by_sm(const std::map<CodeForm, uint64_t>& before, const std::map<CodeForm, uint64_t>& after,
                 Diff& diff) {
  std::map<std::string, uint64_t> allowed_by_sm;
  for (const auto& kernel : diff.lost_kernels) {
    ++diff.lost_by_sm[kernel.sm];
    ++diff.lost_by_fallback[name_of(*kernel.fallback)];
  }
  for (const auto& kernel : diff.allowed_kernels) ++allowed_by_sm[kernel.sm];
  for (const auto& kernel : diff.gained_kernels) ++diff.gained_by_sm[kernel.sm];
  std::map<CodeForm, SmChange> changes;
  for (const auto& [form, count] : before) changes[form].reference = count;
  for (const auto& [form, count] : after) changes[form].candidate = count;
  for (auto& [form, change] : changes) {
    change.sm = form.name();
    const auto count_in = [&sm = change.sm](const auto& counts) {
      return counts.contains(sm) ? counts.at(sm) : 0;
    };
    change.lost = count_in(diff.lost_by_sm);
    change.allowed = count_in(allowed_by_sm);
    change.gained = count_in(diff.gained_by_sm);
    diff.by_sm.push_back(change);
  }
}

std::vector<FamilyChange> by_family(const Diff& diff) {
  std::map<std::string, FamilyChange> families;
  const auto family_of = [&](const ChangedKernel& kernel) -> FamilyChange& {
    FamilyChange& family = families[kernel.family];
    if (family.family.empty()) family = {.family = kernel.family, .example = kernel.name};
    return family;
  };
  for (const auto& kernel : diff.lost_kernels) {
    FamilyChange& family = family_of(kernel);
    family.lost += 1;
    if (family.lost_on.empty() || family.lost_on.back() != kernel.sm) family.lost_on.push_back(kernel.sm);
  }
  for (const auto& kernel : diff.gained_kernels) family_of(kernel).gained += 1;
  std::vector<FamilyChange> changes;
  for (auto& [name, family] : families) changes.push_back(std::move(family));
  std::ranges::stable_sort(changes, std::greater(),
                           [](const FamilyChange& family) { return std::pair(family.lost, family.gained); });
  return changes;
}

DiffSide describe_side(const binary::Package& package, const binary::KernelTable& table,
                       std::vector<std::string>& notes) {
  if (!package.unreadable.empty()) throw InputError("{}: {}", package.name, package.unreadable.front().error);
  std::set<std::string> libraries;
  for (const auto& binary : package.binaries) {
    for (const auto& [vendor, code] : binary.host.vendors) {
      if (!code.version.empty()) libraries.insert(vendor + " " + code.version);
    }
  }
  // "cuDNN 9" adds nothing to "cuDNN 9.19.0".
  DiffSide side{.name = package.name,
                .bytes = package.bytes(),
                .undecoded = table.undecoded(),
                .stored_bytes = package.stored_bytes};
  for (const auto& library : libraries) {
    if (!side.libraries.empty() && library.starts_with(side.libraries.back() + "."))
      side.libraries.pop_back();
    side.libraries.push_back(library);
  }
  notes.insert(notes.end(), package.notes.begin(), package.notes.end());
  return side;
}

// Cubins keep such a kernel running today, so it is no loss; but a GPU newer than all of them needs the PTX.
uint64_t kernels_without_their_ptx(const binary::KernelTable& reference,
                                   const binary::KernelTable& candidate) {
  const auto has_ptx = [](const binary::KnownKernel& kernel) {
    return std::ranges::count(kernel.forms, CodeKind::ptx, &binary::StoredForm::kind) > 0;
  };
  return static_cast<uint64_t>(
      std::ranges::count_if(reference.kernels(), [&](const binary::KnownKernel& kernel) {
        const binary::KnownKernel* const other = candidate.find(kernel.name);
        return other != nullptr && has_ptx(kernel) && !has_ptx(*other);
      }));
}

}  // namespace

Diff diff_packages(const binary::Package& reference, const binary::Package& candidate,
                   const check::Limits& limits) {
  const binary::KernelTable before(reference.binaries);
  const binary::KernelTable after(candidate.binaries);
  Diff diff;
  diff.reference = describe_side(reference, before, diff.notes);
  diff.candidate = describe_side(candidate, after, diff.notes);
  for (const Arch gpu : limits.gpus) diff.gpus.push_back(gpu.name());

  const check::Subject earlier = subject_of(reference);
  const check::Subject later = subject_of(candidate);
  const check::KernelLosses losses = check::kernels_lost(earlier, later, limits.gpus);
  diff.renamed = losses.renamed;
  sort_out_losses(losses.kernels, limits.accept, diff);
  // What is gained is what would be lost in going back.
  diff.gained_kernels = describe(check::kernels_lost(later, earlier, limits.gpus).kernels, false);
  diff.lost = diff.lost_kernels.size();
  diff.allowed = diff.allowed_kernels.size();
  diff.gained = diff.gained_kernels.size();
  const auto compared = compared_forms(before, limits.gpus);
  count_by_sm(compared, compared_forms(after, limits.gpus), diff);
  diff.by_family = by_family(diff);

  diff.size_change = static_cast<int64_t>(diff.candidate.bytes - diff.reference.bytes);
  diff.size_by_cause = size_by_cause(reference, before, candidate, after);
  diff.size_by_library = size_by_library(reference, candidate);
  diff.stored_change = static_cast<int64_t>(candidate.stored_bytes - reference.stored_bytes);
  add_release_changes({reference, earlier}, {candidate, later}, limits, diff);
  if (compared.empty()) {
    diff.notes.push_back(fmt::format("{} holds no kernels{}, so none can be lost", reference.name,
                                     limits.gpus.empty() ? "" : " for these GPUs"));
  }
  if (const uint64_t count = kernels_without_their_ptx(before, after); count > 0) {
    diff.notes.push_back(fmt::format("the PTX of {} is gone, so GPUs newer than their cubins cannot run them",
                                     count_of(count, "kernel")));
  }
  return diff;
}

}  // namespace matrix::package
