#include "core/results/wording.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "core/text/units.hpp"

namespace matrix::inline core {

std::vector<std::string> varying_axes(const Results& results) {
  auto names = results.axis_names;
  std::map<std::string, std::set<std::string>> values;
  std::map<std::string, size_t> uses;
  for (const auto& cell : results.cells) {
    for (const auto& [name, value] : cell.axes) {
      if (uses[name]++ == 0 && std::ranges::count(names, name) == 0) names.push_back(name);
      values[name].insert(value);
    }
  }
  auto varying = names;
  std::erase_if(varying, [&](const std::string& name) {
    return uses[name] == 0 || (values[name].size() == 1 && uses[name] == results.cells.size());
  });
  return varying.empty() ? names : varying;
}

std::string axes_phrase(const Axes& axes, std::span<const std::string> names) {
  std::vector<std::string> parts;
  for (const auto& name : names) {
    if (axes.contains(name)) parts.push_back(name + " " + axes.at(name));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Axes axes_apart(const Axes& axes, const Axes& other) {
  Axes apart;
  std::ranges::set_difference(axes, other, std::inserter(apart, apart.end()));
  return apart;
}

std::vector<std::string> architectures_with_losses(const Coverage& coverage) {
  std::vector<std::string> names;
  for (const auto& [sm, count] : coverage.lost_by_sm) {
    if (count > 0) names.push_back(sm);
  }
  return by_architecture(names);
}

std::string lost_phrase(const Coverage& coverage) {
  std::vector<std::string> parts = architectures_with_losses(coverage);
  const std::string kernels = count_of(coverage.lost, "kernel");
  if (parts.size() < 2) return parts.empty() ? kernels : kernels + " for " + gpu_label(parts.front());
  for (auto& part : parts)
    part = format_count(coverage.lost_by_sm.at(part)) + " for " + gpu_name(architecture_named(part).value());
  return fmt::format("{} ({})", kernels, listed(parts));
}

}  // namespace matrix::inline core
