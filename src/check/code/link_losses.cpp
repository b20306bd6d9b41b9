#include "check/code/link_losses.hpp"

#include <set>

namespace matrix::check {
namespace {

std::vector<std::string> gpus_that_load(const LostKernels& lost, const std::vector<Arch>& gpus) {
  std::vector<CodeForm> forms;
  const auto add = [&](const std::string& name) {
    if (const auto form = code_form_named(name)) forms.push_back(*form);
  };
  add(lost.sm);
  const bool unknown_sm = forms.empty();
  for (const auto& name : lost.superseded_by.value_or(std::vector<std::string>())) add(name);
  std::vector<std::string> names;
  for (const Arch gpu : gpus) {
    if (unknown_sm || loaded_form(forms, gpu) == &forms.front()) names.push_back(gpu.name());
  }
  return names;
}

std::map<std::string, std::set<std::string_view>> lost_names(const Coverage& coverage,
                                                             const std::vector<Arch>& gpus) {
  std::map<std::string, std::set<std::string_view>> by_sm;
  for (const auto& lost : coverage.lost_kernels) {
    if (!would_load(lost, gpus)) continue;
    for (const auto& [family, names] : lost.names_by_family)
      by_sm[lost.sm].insert(names.begin(), names.end());
  }
  return by_sm;
}

}  // namespace

bool would_load(const LostKernels& lost, const std::vector<Arch>& gpus) {
  return gpus.empty() || !gpus_that_load(lost, gpus).empty();
}

std::vector<Loss> losses_of(const Coverage& coverage, const std::vector<Arch>& gpus) {
  std::vector<Loss> losses;
  std::map<std::string, uint64_t> left = coverage.lost_by_sm;
  if (left.empty()) left["unknown"] = coverage.lost;
  for (const LostKernels& lost : coverage.lost_kernels) {
    if (!lost.superseded_by) continue;
    uint64_t count = 0;
    for (const auto& [family, names] : lost.names_by_family) count += names.size();
    count = std::min(count, left[lost.sm]);
    left[lost.sm] -= count;
    losses.push_back({lost.sm, count, gpus_that_load(lost, gpus)});
  }
  for (const auto& [sm, count] : left) {
    if (count > 0) losses.push_back({sm, count, gpus_that_load({.sm = sm}, gpus)});
  }
  return losses;
}

Coverage losses_for(const Coverage& coverage, const std::vector<Arch>& gpus) {
  Coverage part;
  for (const Loss& loss : losses_of(coverage, gpus)) {
    if (!gpus.empty() && loss.gpus.empty()) continue;
    part.lost += loss.kernels;
    part.lost_by_sm[loss.sm] += loss.kernels;
  }
  return part;
}

// Losses are compared by name as well as by count, since a link may lose some kernels and regain as many
// others.
Coverage losses_since(const Coverage& before, const Coverage& after, const std::vector<Arch>& gpus) {
  auto names_before = lost_names(before, gpus);
  auto names_after = lost_names(after, gpus);
  auto counts_before = losses_for(before, gpus).lost_by_sm;
  Coverage added;
  for (const auto& [sm, count] : losses_for(after, gpus).lost_by_sm) {
    const std::set<std::string_view>& known = names_before[sm];
    std::erase_if(names_after[sm],
                  [&](std::string_view name) { return known.empty() || known.contains(name); });
    const uint64_t more =
        std::max<uint64_t>(count - std::min(count, counts_before[sm]), names_after[sm].size());
    added.lost += more;
    if (more > 0) added.lost_by_sm[sm] = more;
  }
  return added;
}

}  // namespace matrix::check
