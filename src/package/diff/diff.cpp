// A kernel is a name and an SM, and it is lost when the reference has its cubin and the candidate has not.
// PTX is a kernel's fallback, and counts in its own right only where it is all that the reference has.
//
// With GPUs named, the question becomes what the driver would load there. Each side offers its best form of a
// kernel, and the kernel is lost when the candidate's is worse: an older cubin, PTX, or nothing. So an sm_80
// cubin matters to an sm_86 GPU exactly when there is no sm_86 cubin beside it.
//
// What is gained is what would be lost in going back, so one function finds both.
#include "package/diff/diff.hpp"

#include <algorithm>
#include <set>

#include "core/binary/device/kernel_name.hpp"
#include "core/binary/kernel_table.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"
#include "package/diff/release_changes.hpp"
#include "package/diff/size_causes.hpp"

namespace matrix::package {
namespace {

struct Missing {
  const binary::KnownKernel* kernel;
  const binary::StoredForm* form;
  Fallback fallback;
};

struct OneWay {
  std::map<CodeForm, uint64_t> compared;
  std::vector<Missing> missing;
};

Fallback fallback_on(Arch gpu, const binary::KnownKernel* other) {
  const Reach reach = other == nullptr ? Reach::none : other->reach(gpu);
  if (reach == Reach::none) return Fallback::nothing;
  return reach == Reach::jit ? Fallback::ptx : Fallback::other_cubin;
}

bool serves_as_well(const binary::KnownKernel* other, const binary::StoredForm& form, Arch gpu) {
  const binary::StoredForm* const offered = other == nullptr ? nullptr : other->form_for(gpu);
  if (offered == nullptr) return false;
  return form.kind == CodeKind::ptx || (offered->kind == CodeKind::sass && offered->arch.sm >= form.arch.sm);
}

void compare_everywhere(const binary::KnownKernel& kernel, const binary::KnownKernel* other, OneWay& result) {
  const bool has_cubin = std::ranges::count(kernel.forms, CodeKind::sass, &binary::StoredForm::kind) > 0;
  for (const auto& form : kernel.forms) {
    if (form.kind == CodeKind::ptx && has_cubin) continue;
    ++result.compared[{form.kind, form.arch}];
    const Arch gpu{form.arch.sm};
    const bool kept = form.kind == CodeKind::ptx ? serves_as_well(other, form, gpu)
                                                 : other != nullptr && other->has(form.kind, form.arch);
    if (!kept) result.missing.push_back({&kernel, &form, fallback_on(gpu, other)});
  }
}

void compare_on(const std::vector<Arch>& gpus, const binary::KnownKernel& kernel,
                const binary::KnownKernel* other, OneWay& result) {
  for (const auto& form : kernel.forms) {
    bool loaded = false;
    std::optional<Fallback> worst;
    for (const Arch gpu : gpus) {
      if (kernel.form_for(gpu) != &form) continue;
      loaded = true;
      if (serves_as_well(other, form, gpu)) continue;
      worst = std::min(worst.value_or(Fallback::other_cubin), fallback_on(gpu, other));
    }
    if (loaded) ++result.compared[{form.kind, form.arch}];
    if (worst) result.missing.push_back({&kernel, &form, *worst});
  }
}

void compare_kernel(const std::vector<Arch>& gpus, const binary::KnownKernel& kernel,
                    const binary::KnownKernel* other, OneWay& result) {
  gpus.empty() ? compare_everywhere(kernel, other, result) : compare_on(gpus, kernel, other, result);
}

OneWay missing_from(const binary::KernelTable& to, const binary::KernelTable& from,
                    const std::vector<Arch>& gpus) {
  OneWay result;
  for (const auto& kernel : from.kernels()) compare_kernel(gpus, kernel, to.find(kernel.name), result);
  std::ranges::sort(result.missing, {}, [](const Missing& missing) {
    return std::tie(missing.form->kind, missing.form->arch, missing.kernel->name);
  });
  return result;
}

// A kernel whose namespace changed is paired with one of the other side's own kernels: by all the rest of its
// name, or by its function alone where the library's version changed, since its template arguments then do
// too. Each serves once, so fewer instances still show as a loss.
uint64_t take_renamed(OneWay& way, const binary::KernelTable& to, const binary::KernelTable& from,
                      const std::vector<Arch>& gpus) {
  if (way.missing.empty()) return 0;
  const size_t before = way.missing.size();
  std::set<std::pair<const binary::KnownKernel*, CodeForm>> taken;
  for (const bool exact : {true, false}) {
    const auto key_of = exact ? binary::without_version_namespaces : binary::function_name;
    std::map<std::string, std::vector<std::pair<const binary::KnownKernel*, std::string>>> successors;
    for (const auto& kernel : to.kernels()) {
      if (from.find(kernel.name) == nullptr)
        successors[key_of(kernel.name)].emplace_back(&kernel, binary::namespace_versions(kernel.name));
    }
    std::erase_if(way.missing, [&](const Missing& missing) {
      const auto found = successors.find(key_of(missing.kernel->name));
      if (found == successors.end() || to.find(missing.kernel->name) != nullptr) return false;
      const std::string versions = binary::namespace_versions(missing.kernel->name);
      const CodeForm form{missing.form->kind, missing.form->arch};
      return std::ranges::any_of(found->second, [&](const auto& successor) {
        if ((!exact && successor.second == versions) || taken.contains({successor.first, form})) return false;
        OneWay trial;
        compare_kernel(gpus, *missing.kernel, successor.first, trial);
        return std::ranges::count(trial.missing, missing.form, &Missing::form) == 0 &&
               taken.emplace(successor.first, form).second;
      });
    });
  }
  return before - way.missing.size();
}

std::vector<ChangedKernel> describe(const std::vector<Missing>& missing, bool with_fallback) {
  std::vector<ChangedKernel> kernels(missing.size());
  parallel_for(missing.size(), [&](size_t index) {
    const auto& [kernel, form, fallback] = missing[index];
    kernels[index] = {form->name(), binary::demangle(kernel->name), kernel->name,
                      binary::kernel_family(kernel->name), form->bytes};
    if (with_fallback) kernels[index].fallback = fallback;
  });
  return kernels;
}

void sort_out_losses(std::vector<ChangedKernel> losses, const std::vector<AllowRule>& rules, Diff& diff) {
  std::vector<bool> used(rules.size());
  for (auto& kernel : losses) {
    bool allowed = false;
    for (size_t index = 0; index < rules.size(); ++index) {
      if (allowed && used[index]) continue;
      if (!rules[index].covers(kernel.sm, kernel.symbol, kernel.name, kernel.family)) continue;
      allowed = true;
      used[index] = true;
    }
    (allowed ? diff.allowed_kernels : diff.lost_kernels).push_back(std::move(kernel));
  }
  for (size_t index = 0; index < rules.size(); ++index) {
    if (!used[index]) diff.notes.push_back("this allow-list rule matches no loss: " + rules[index].origin);
  }
}

void count_by_sm(const OneWay& forth, const OneWay& back, Diff& diff) {
  std::map<std::string, uint64_t> allowed_by_sm;
  for (const auto& kernel : diff.lost_kernels) {
    ++diff.lost_by_sm[kernel.sm];
    ++diff.lost_by_fallback[name_of(*kernel.fallback)];
  }
  for (const auto& kernel : diff.allowed_kernels) ++allowed_by_sm[kernel.sm];
  for (const auto& kernel : diff.gained_kernels) ++diff.gained_by_sm[kernel.sm];
  std::map<CodeForm, SmChange> changes;
  for (const auto& [form, count] : forth.compared) changes[form].reference = count;
  for (const auto& [form, count] : back.compared) changes[form].candidate = count;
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
                   const DiffOptions& options) {
  const binary::KernelTable before(reference.binaries);
  const binary::KernelTable after(candidate.binaries);
  Diff diff;
  diff.reference = describe_side(reference, before, diff.notes);
  diff.candidate = describe_side(candidate, after, diff.notes);
  for (const Arch gpu : options.gpus) diff.gpus.push_back(gpu.name());

  OneWay forth = missing_from(after, before, options.gpus);
  OneWay back = missing_from(before, after, options.gpus);
  diff.renamed = take_renamed(forth, after, before, options.gpus);
  take_renamed(back, before, after, options.gpus);
  sort_out_losses(describe(forth.missing, true), options.allowed, diff);
  diff.gained_kernels = describe(back.missing, false);
  diff.lost = diff.lost_kernels.size();
  diff.allowed = diff.allowed_kernels.size();
  diff.gained = diff.gained_kernels.size();
  count_by_sm(forth, back, diff);
  diff.by_family = by_family(diff);

  diff.size_change = static_cast<int64_t>(diff.candidate.bytes - diff.reference.bytes);
  diff.size_by_cause = size_by_cause(reference, before, candidate, after);
  diff.size_by_library = size_by_library(reference, candidate);
  diff.stored_change = static_cast<int64_t>(candidate.stored_bytes - reference.stored_bytes);
  add_release_changes(reference, candidate, options, diff);
  if (forth.compared.empty()) {
    diff.notes.push_back(fmt::format("{} holds no kernels{}, so none can be lost", reference.name,
                                     options.gpus.empty() ? "" : " for these GPUs"));
  }
  if (const uint64_t count = kernels_without_their_ptx(before, after); count > 0) {
    diff.notes.push_back(fmt::format("the PTX of {} is gone, so GPUs newer than their cubins cannot run them",
                                     count_of(count, "kernel")));
  }
  return diff;
}

}  // namespace matrix::package
