#include "matrix/report/notes.hpp"

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "core/results/wording.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::report {
namespace {

using Cells = std::vector<const CellResult*>;
using ValuesByAxis = std::map<std::string, std::vector<std::string>>;

// In the order of first sight, which is the matrix's.
ValuesByAxis values_of(const Cells& cells) {
  ValuesByAxis values;
  std::set<std::pair<std::string, std::string>> seen;
  for (const CellResult* cell : cells) {
    for (const auto& [axis, value] : cell->axes) {
      if (seen.emplace(axis, value).second) values[axis].push_back(value);
    }
  }
  return values;
}

// Names the few axis values that set a group apart from the other cells.
std::string subject_of(const Cells& group, const ValuesByAxis& all, const std::vector<std::string>& axes) {
  constexpr size_t most_values = 4;
  if (group.size() == 1) {
    const std::string label = axes_phrase(group.front()->axes, axes);
    return label.empty() ? group.front()->id : label;
  }
  auto own = values_of(group);
  std::vector<std::string> parts;
  for (const auto& axis : axes) {
    const auto& values = own[axis];
    const bool all_have_it =
        std::ranges::all_of(group, [&](const CellResult* cell) { return cell->axes.contains(axis); });
    if (!all_have_it || values.size() > most_values || values.size() == all.at(axis).size()) continue;
    parts.push_back(fmt::format("{} {}", axis, fmt::join(values, " or ")));
  }
  const std::string count = count_of(group.size(), "cell");
  return parts.empty() ? count : fmt::format("{} with {}", count, fmt::join(parts, ", "));
}

}  // namespace

std::vector<Note> notes_of(const Results& results, const Cells& cells) {
  // By topic, text, kind and GPU.
  std::map<std::array<std::string, 4>, Cells> groups;
  for (const CellResult* cell : cells) {
    if (cell->status != CellStatus::ok) {
      groups[{name_of(cell->status), cell->reason, "status"}].push_back(cell);
    } else if (cell->timings.empty() && !cell->not_timed_reason.empty()) {
      groups[{"not timed", cell->not_timed_reason, "not-timed"}].push_back(cell);
    }
    for (const auto& run : cell->timings) {
      if (!run.not_run_reason.empty() && run.not_run_reason != cell->reason)
        groups[{"not timed on " + run.gpu.name, run.not_run_reason, "not-timed", run.gpu.name}].push_back(
            cell);
      for (const auto& warning : run.warnings)
        groups[{"warning on " + run.gpu.name, warning, "warning", run.gpu.name}].push_back(cell);
    }
  }
  const auto axes = varying_axes(results);
  const auto all = values_of(cells);
  std::vector<Note> notes;
  const auto is_built = [](const CellResult* cell) { return cell->status == CellStatus::ok; };
  const auto built = static_cast<size_t>(std::ranges::count_if(cells, is_built));
  for (const auto& [key, group] : groups) {
    const bool is_every_build = built > 1 && group.size() == built && is_built(group.front());
    const std::string subject = is_every_build ? "every build" : subject_of(group, all, axes);
    Note& note = notes.emplace_back(Note{key[0], subject, key[1], {}, key[2], key[3]});
    for (const CellResult* cell : group) note.cells.push_back(cell->id);
  }
  return notes;
}

}  // namespace matrix::report
