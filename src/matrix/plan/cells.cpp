#include "matrix/plan/cells.hpp"

#include <cctype>
#include <limits>
#include <set>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "core/text/units.hpp"
#include "core/text/version.hpp"
#include "matrix/plan/build_axes.hpp"

namespace matrix::plan {
namespace {

std::vector<Axes> product(const MatrixFile& matrix) {
  std::vector<Axes> rows(matrix.axes.empty() ? 0 : 1);
  size_t count = 1;
  for (const auto& axis : matrix.axes) {
    count *= axis.values.size();
    if (count > max_cells) {
      throw InputError("{}: the axes make more than the limit of {} cells", matrix.file.string(),
                       format_count(max_cells));
    }
  }
  for (const auto& axis : matrix.axes) {
    std::vector<Axes> longer;
    for (const auto& row : rows) {
      for (const auto& value : axis.values) longer.emplace_back(row)[axis.name] = value;
    }
    rows = std::move(longer);
  }
  return rows;
}

// As in GitHub Actions: an include extends each original row whose axis values it does not contradict, and
// otherwise becomes a row of its own, which later includes leave alone.
std::vector<Axes> with_includes(const std::vector<Axes>& originals, const std::vector<Axes>& includes) {
  std::vector<Axes> rows = originals;
  for (const auto& include : includes) {
    bool extended = false;
    for (size_t i = 0; i < originals.size(); ++i) {
      const auto agrees = [&](const auto& entry) {
        const auto found = originals[i].find(entry.first);
        return found == originals[i].end() || found->second == entry.second;
      };
      if (!std::ranges::all_of(include, agrees)) continue;
      for (const auto& [axis, value] : include) rows[i][axis] = value;
      extended = true;
    }
    if (!extended) rows.push_back(include);
  }
  std::set<Axes> seen;
  std::erase_if(rows, [&](const Axes& row) { return !seen.insert(row).second; });
  return rows;
}

std::string cell_id(const Axes& axes, const std::vector<std::string>& order) {
  std::vector<std::string> words;
  for (const auto& axis : order) {
    const auto value = axes.find(axis);
    if (value == axes.end()) continue;
    const bool is_version = axis == "cuda" || axis == "cudnn";
    words.push_back((axis == "link" ? "" : is_version ? axis : axis + "-") + value->second);
  }
  const std::string exact = fmt::to_string(fmt::join(words, "-"));
  constexpr size_t longest = 120;
  std::string id = safe_file_name(exact.substr(0, longest));
  if (id.empty() || std::isalnum(static_cast<unsigned char>(id[0])) == 0) id.insert(0, "_");
  // A suffix from the values, not a counter: an id must name the same cell in every run.
  return id == exact ? id : id + "-" + sha256(exact).substr(0, 6);
}

// A short version such as "9" may yet resolve to either side of a bound such as 9.11; it breaks a rule only
// if every version that it could mean does.
bool always_in_range(const std::string& typed, std::string_view range) {
  Version newest = Version::of(typed);
  newest.parts.insert(newest.parts.end(), 3, std::numeric_limits<int>::max());
  return !typed.empty() && version_in_range(Version::of(typed), range) && version_in_range(newest, range);
}

bool compiles_for(const Cell& cell, const std::string& sm_range) {
  return std::ranges::any_of(code_targets(cell.value("architectures")), [&](const CodeTarget& target) {
    return version_in_range(Version{{target.arch.sm}}, sm_range);
  });
}

void check_versions(Cell& cell, const MatrixFile& matrix, const YamlNode& rules) {
  for (const auto component : {Component::cuda, Component::cudnn}) {
    if (!matrix.has_axis(name_of(component))) continue;
    const std::string version = cell.value(name_of(component));
    if (version.empty()) {
      cell.stop(CellStatus::skipped,
                fmt::format("its 'include' entry names no {} version", name_of(component)));
    } else if (version == installed_value) {
      cell.stop(CellStatus::unavailable,
                fmt::format("no installed {} with headers was found; set {} to its folder",
                            title_of(component), component == Component::cuda ? "CUDA_HOME" : "CUDNN_ROOT"));
    }
  }
  const std::string compression = cell.value("compress-mode");
  if (cell.ok() && !compression.empty() && compression != "default" &&
      always_in_range(cell.value("cuda"), "<12.8"))
    cell.stop(CellStatus::skipped, "nvcc has --compress-mode from CUDA 12.8 on");
  for (const auto& rule : rules.items()) {
    if (const auto library = rule.find("static");
        library && cell.link.mode(library->text()) == LinkMode::dynamic)
      continue;
    if (rule.find("pruned") && cell.link.archs.empty()) continue;
    const auto applies_to = [&](const std::string& axis) {
      return !rule.find(axis) || always_in_range(cell.value(axis), rule.at(axis).text());
    };
    if (const auto range = rule.find("sm"); range && !compiles_for(cell, range->text())) continue;
    if (cell.ok() && std::ranges::all_of(names_of<Component>(), applies_to))
      cell.stop(CellStatus::skipped, rule.at("rule").text());
  }
}

// A cell's baseline differs from it only on the axes that `baseline` names.
void assign_baselines(std::vector<Cell>& cells, const MatrixFile& matrix) {
  if (matrix.baseline.empty()) return;
  const auto group_of = [&](const Cell& cell) {
    Axes group;
    for (const auto& axis : matrix.axes) {
      if (!matrix.baseline.contains(axis.name)) group[axis.name] = cell.value(axis.name);
    }
    return group;
  };
  std::map<Axes, std::string> baselines;
  for (const auto& cell : cells) {
    if (has_values(cell.axes, matrix.baseline)) baselines.emplace(group_of(cell), cell.id);
  }
  for (auto& cell : cells) {
    if (const auto found = baselines.find(group_of(cell)); found != baselines.end())
      cell.baseline = found->second;
  }
}

// The axis `cuda` swaps the toolkit's libraries that frameworks use.
LinkProfile program_profile(const Cell& cell) {
  LinkProfile profile;
  if (cell.value(drop_axis) != "none") profile.drop = split(cell.value(drop_axis), '+');
  for (const char* library : {"cufft", "curand", "cusolver", "cusparse", "nvjitlink"}) {
    if (cell.axes.contains("cuda")) profile.set_mode(library, LinkMode::dynamic);
  }
  return profile;
}

// A library that has an axis of its own is not linked in a matrix without that axis.
LinkProfile profile_of(const Cell& cell, const MatrixFile& matrix) {
  if (matrix.program) return program_profile(cell);
  LinkProfile profile = matrix.links.at(cell.axes.contains("link") ? cell.value("link") : "dynamic");
  for (const auto& library : profile.modes()) {
    if (is_built_in_axis(library.first) && !matrix.has_axis(library.first))
      profile.set_mode(library.first, LinkMode::dynamic);
  }
  return profile;
}

// Only a project's build reads an axis of the user's own.
void warn_of_idle_axes(const MatrixFile& matrix) {
  auto idle = matrix.axis_names();
  std::erase_if(idle, is_built_in_axis);
  if (matrix.cpu != host_cpu) std::erase(idle, cpu_axis);
  if (!matrix.times_suite() || idle.empty()) return;
  spdlog::warn(
      "{}: without a 'project', nothing reads the {} {}: cells that differ only there are the same build",
      matrix.file.string(), idle.size() == 1 ? "axis" : "axes", listed(idle));
}

void mark_current(std::vector<Cell>& cells, const CurrentChoice& current) {
  const CellSelector selector(cells);
  std::vector<std::string> ids;
  for (auto& cell : cells) {
    cell.current = selector.matches(cell.axes, current.axes);
    if (cell.current) ids.push_back(cell.id);
  }
  if (ids.size() > 1) {
    current.place.fail(
        fmt::format("'current' must pick one cell, and picks {}: {}; name what tells them apart",
                    format_count(ids.size()), listed(ids)));
  }
  if (!ids.empty()) return;
  for (const auto& cell : cells) ids.push_back(cell.id);
  current.place.fail("'current' must pick one cell, and picks none of " + listed(ids));
}

}  // namespace

void attempt(Cell& cell, const std::function<void()>& work) {
  try {
    if (cell.ok()) work();
  } catch (const Unavailable& obstacle) {
    cell.stop(CellStatus::unavailable, without_credentials(obstacle.what()));
  } catch (const std::exception& error) {
    cell.stop(CellStatus::failed, without_credentials(error.what()));
  }
}

bool mentions_installed(const MatrixFile& matrix, Component component) {
  const auto axis = std::ranges::find(matrix.axes, name_of(component), &Axis::name);
  return (axis != matrix.axes.end() && std::ranges::count(axis->values, installed_value) > 0) ||
         std::ranges::any_of(matrix.include, [&](const Axes& row) {
           return has_values(row, {{name_of(component), installed_value}});
         });
}

void expand_installed(MatrixFile& matrix, Component component, const std::vector<std::string>& versions) {
  if (versions.empty()) return;
  const std::string name = name_of(component);
  for (const auto& version : versions) matrix.sources.set(component, version, {SourceKind::installed});
  for (auto& axis : matrix.axes) {
    if (axis.name != name || std::erase(axis.values, installed_value) == 0) continue;
    axis.values.insert(axis.values.end(), versions.begin(), versions.end());
  }
  const auto expand = [&](auto& rows, auto axes_of) {
    for (const auto& row : std::exchange(rows, {})) {
      if (!has_values(std::invoke(axes_of, row), {{name, installed_value}})) {
        rows.push_back(row);
        continue;
      }
      for (const auto& version : versions) std::invoke(axes_of, rows.emplace_back(row))[name] = version;
    }
  };
  for (auto* rows : {&matrix.include, &matrix.exclude}) expand(*rows, std::identity());
  for (GateSet& set : matrix.gates) {
    for (auto* rows : {&set.cells, &set.required}) expand(*rows, std::identity());
    expand(set.accept, &Acceptance::cell);
  }
  const auto take_newest = [&](Axes& row) {
    if (has_values(row, {{name, installed_value}})) row[name] = versions.back();
  };
  take_newest(matrix.baseline);
  if (matrix.current) take_newest(matrix.current->axes);
}

std::vector<Cell> plan_cells(const MatrixFile& matrix) {
  auto rows = product(matrix);
  std::erase_if(rows, [&](const Axes& row) {
    return std::ranges::any_of(matrix.exclude, [&](const Axes& partial) { return has_values(row, partial); });
  });
  const YamlNode rules = read_yaml(asset("data/compatibility.yaml"));
  const auto order = matrix.axis_names();
  std::vector<Cell> cells;
  std::set<std::string> ids;
  for (auto& row : with_includes(rows, matrix.include)) {
    if (matrix.cpu != host_cpu) row[cpu_axis] = name_of(matrix.cpu);
    Cell cell{.id = cell_id(shown_axes(row), order), .axes = std::move(row), .cpu = matrix.cpu};
    if (ids.contains(cell.id)) cell.id += "-" + sha256(fmt::to_string(cell.axes)).substr(0, 6);
    ids.insert(cell.id);
    cell.link = profile_of(cell, matrix);
    check_versions(cell, matrix, rules);
    cells.push_back(std::move(cell));
  }
  if (cells.empty())
    throw InputError("{}: the matrix has no cells left after 'exclude'", matrix.file.string());
  assign_baselines(cells, matrix);
  if (matrix.current) mark_current(cells, *matrix.current);
  warn_of_idle_axes(matrix);
  return cells;
}

std::vector<Cell> keep_only(std::vector<Cell> cells, const std::vector<std::string>& filters) {
  if (filters.empty()) return cells;
  const AxisChoices choices = read_only_flags(filters, CellSelector(cells));
  std::erase_if(cells, [&](const Cell& cell) { return !is_chosen(shown_axes(cell.axes), choices); });
  if (cells.empty()) throw InputError("--only: no cell has all of {}", fmt::join(filters, ", "));
  std::set<std::string> kept;
  for (const auto& cell : cells) kept.insert(cell.id);
  for (auto& cell : cells) {
    if (!kept.contains(cell.baseline)) cell.baseline.clear();
  }
  return cells;
}

std::optional<std::string> current_cell(const std::vector<Cell>& cells) {
  const auto found = std::ranges::find_if(cells, &Cell::current);
  return found == cells.end() ? std::nullopt : std::optional(found->id);
}

}  // namespace matrix::plan
