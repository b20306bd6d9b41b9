#include "core/results/cell_selector.hpp"

#include <algorithm>

#include "core/gpu/arch.hpp"
#include "core/system/error.hpp"
#include "core/text/strings.hpp"
#include "core/text/version.hpp"

namespace matrix::inline core {
namespace {

bool stands_for(const std::string& typed, const std::string& value, const std::set<std::string>& known) {
  if (known.contains(typed)) return value == typed;
  return same_word(value, typed) || (!Version::of(typed).parts.empty() && value.starts_with(typed + "."));
}

}  // namespace

bool has_values(const Axes& cell, const Axes& values) {
  return std::ranges::includes(cell, values);
}

bool is_chosen(const Axes& cell, const AxisChoices& choices) {
  return std::ranges::all_of(choices, [&](const auto& choice) {
    return cell.contains(choice.first) && std::ranges::count(choice.second, cell.at(choice.first)) > 0;
  });
}

void prefer_gpu_names(const AxisSpellings& spellings) {
  if (!spellings.contains("gpus")) return;
  for (const auto& [architecture, typed] : spellings.at("gpus")) prefer_gpu_name(typed);
}

std::string spelled_value(const AxisSpellings& spellings, const std::string& axis, const std::string& value) {
  return spellings.contains(axis) && spellings.at(axis).contains(value) ? spellings.at(axis).at(value)
                                                                        : value;
}

Axes shown_axes(Axes axes) {
  for (auto& [axis, value] : axes) value = without_credentials(value);
  return axes;
}

void CellSelector::add(const Axes& cell) {
  for (const auto& [axis, value] : shown_axes(cell)) values_[axis].insert(value);
}

CellSelector::Values::const_iterator CellSelector::find_axis(const std::string& typed) const {
  if (values_.contains(typed)) return values_.find(typed);
  return std::ranges::find_if(values_, [&](const auto& axis) { return same_word(axis.first, typed); });
}

AxisChoices CellSelector::resolve(const AxisChoices& typed) const {
  AxisChoices choices;
  for (const auto& [name, spelled_values] : typed) {
    const auto axis = find_axis(name);
    if (axis == values_.end()) {
      std::vector<std::string> names;
      for (const auto& each : values_) names.push_back(each.first);
      throw InputError("unknown axis '{}'; {}", name, spelling_hint(name, names));
    }
    const std::set<std::string>& known = axis->second;
    std::vector<std::string>& chosen = choices[axis->first];
    for (const auto& each : spelled_values) {
      const std::string shown = without_credentials(each);
      const size_t before = chosen.size();
      std::ranges::copy_if(known, std::back_inserter(chosen),
                           [&](const std::string& value) { return stands_for(shown, value, known); });
      if (chosen.size() > before) continue;
      throw InputError("no cell has {} '{}'; {}", axis->first, shown,
                       spelling_hint(shown, {known.begin(), known.end()}));
    }
  }
  return choices;
}

bool CellSelector::matches(const Axes& cell, const Axes& typed) const {
  return std::ranges::all_of(typed, [&](const auto& wanted) {
    const auto axis = find_axis(wanted.first);
    return axis != values_.end() && cell.contains(axis->first) &&
           stands_for(without_credentials(wanted.second), without_credentials(cell.at(axis->first)),
                      axis->second);
  });
}

bool CellSelector::matches_any(const Axes& cell, const std::vector<Axes>& typed) const {
  return std::ranges::any_of(typed, [&](const Axes& wanted) { return matches(cell, wanted); });
}

}  // namespace matrix::inline core
