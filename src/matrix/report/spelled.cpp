#include "matrix/report/spelled.hpp"

namespace matrix::report {

SpelledRun::SpelledRun(const Results& results, recommend::Goal goal)
    : original_(results), goal_(std::move(goal)) {
  const AxisSpellings spellings = results.spellings.value_or(AxisSpellings());
  if (std::ranges::none_of(results.axis_names,
                           [&](const std::string& axis) { return spellings.contains(axis); }))
    return;
  for (CellResult& cell : copy_.emplace(results).cells) {
    for (auto& [axis, value] : cell.axes) value = spelled_value(spellings, axis, value);
  }
  for (auto& [axis, values] : goal_.only) {
    for (std::string& value : values) value = spelled_value(spellings, axis, value);
  }
}

}  // namespace matrix::report
