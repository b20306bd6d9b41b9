#include "report/wording.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/ranges.h>

#include "support/units.hpp"

namespace matrix {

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

std::string axes_phrase(const Axes& axes, const std::vector<std::string>& names) {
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

std::string listed(const std::vector<std::string>& words, size_t at_most) {
  if (words.size() < 2) return words.empty() ? "" : words.front();
  const size_t leading = words.size() > at_most ? at_most - 1 : words.size() - 1;
  const std::string last =
      words.size() > at_most ? format_count(words.size() - leading) + " more" : words.back();
  const auto end = words.begin() + static_cast<std::ptrdiff_t>(leading);
  return fmt::format("{} and {}", fmt::join(words.begin(), end, ", "), last);
}

std::string shortened(const std::string& text, size_t bytes) {
  if (text.size() <= bytes) return text;
  while (bytes > 0 && continues_character(text[bytes])) --bytes;
  return text.substr(0, bytes) + "…";
}

std::string format_ratio(double ratio) {
  if (ratio >= 2) return fmt::format("{:.2f}×", ratio);
  const std::string percent = fmt::format("{:+.1f}%", (ratio - 1) * 100);
  return percent.substr(1) == "0.0%" ? "0.0%" : percent;
}

std::string format_interval(double ratio, double low, double high) {
  return fmt::format("{} ({} to {})", format_ratio(ratio), format_ratio(low), format_ratio(high));
}

std::optional<Arch> architecture_named(std::string_view name) {
  if (!name.starts_with("sm_")) return std::nullopt;
  Arch arch;
  const char* const last = name.data() + name.size();
  const auto [end, error] = std::from_chars(name.data() + 3, last, arch.sm);
  if (error != std::errc() || last - end > 1) return std::nullopt;
  if (end != last) arch.suffix = *end;
  return arch;
}

std::vector<std::string> by_architecture(std::vector<std::string> names) {
  std::erase_if(names, [](const std::string& name) { return !architecture_named(name); });
  std::ranges::sort(names, {}, architecture_named);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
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
  if (parts.size() == 1) return count_of(coverage.lost, parts.front() + " kernel");
  if (parts.empty()) return count_of(coverage.lost, "kernel");
  for (auto& part : parts) part = format_count(coverage.lost_by_sm.at(part)) + " " + part;
  return fmt::format("{} ({})", count_of(coverage.lost, "kernel"), listed(parts));
}

}  // namespace matrix
