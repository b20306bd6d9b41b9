// page/pitfalls.js is this file's twin. Change both; the browser tests compare them.
#include "matrix/recommend/pitfalls.hpp"

#include <algorithm>

#include "core/results/wording.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::recommend {
namespace {

using Group = std::vector<const CellCheck*>;

std::string ways_to_keep_kernels(const Group& group) {
  std::map<std::string, std::set<int64_t>> costs;
  for (const CellCheck* each : group) {
    for (const auto& [choice, bytes] : each->keepers) costs[choice].insert(bytes);
  }
  std::multimap<int64_t, std::string> by_cost;
  for (const auto& [choice, bytes] : costs) {
    const std::string most = format_byte_change(*bytes.rbegin());
    by_cost.emplace(
        *bytes.rbegin(),
        fmt::format("{} ({}{})", choice, format_byte_change(*bytes.begin()) == most ? "" : "at most ", most));
  }
  std::vector<std::string> ways;
  for (const auto& [bytes, way] : by_cost) {
    if (ways.size() < 3) ways.push_back(way);
  }
  if (ways.empty()) return "";
  const std::string last = ways.back();
  ways.pop_back();
  return fmt::format("To keep the kernels, choose {}.", joined({joined(ways, "; "), last}, " or "));
}

std::string cause_and_remedy(const Problem& problem) {
  const std::string remedy = problem.remedy.empty() ? "" : "Remedy: " + problem.remedy;
  const std::string label = problem.kind == "unknown" ? "" : "Cause: ";
  return problem.cause.empty() ? remedy : label + problem.cause + (remedy.empty() ? "" : " " + remedy);
}

std::string subject_of(const std::vector<const Candidate*>& cells, const std::vector<std::string>& axes) {
  if (cells.size() == 1) return cells.front()->label;
  Axes shared = cells.front()->axes;
  for (const Candidate* cell : cells) shared = axes_apart(shared, axes_apart(shared, cell->axes));
  const std::string phrase = axes_phrase(shared, axes);
  const std::string builds = count_of(cells.size(), "build");
  return phrase.empty() ? builds : fmt::format("{} ({})", phrase, builds);
}

// Cells with the same problems, and for each of those problems its case in each cell, the worst first.
struct Entry {
  std::vector<std::string> cells;
  std::map<Obstacle, Group> by_kind;
};

std::vector<Entry> entries_of(const std::vector<CellCheck>& problems) {
  // Of a cell's problems of one kind, as on several GPUs, only the worst is said.
  std::map<std::string, std::map<Obstacle, std::string>> keys_by_cell;
  std::vector<const CellCheck*> said;
  for (const auto& each : problems) {
    if (keys_by_cell[each.cell].emplace(*each.check.reason, each.key).second) said.push_back(&each);
  }
  std::vector<Entry> entries;
  std::map<std::map<Obstacle, std::string>, size_t> places;
  for (const CellCheck* each : said) {
    const auto& keys = keys_by_cell.at(each->cell);
    const auto [place, is_new] = places.try_emplace(keys, entries.size());
    if (is_new) entries.emplace_back();
    Entry& entry = entries[place->second];
    if (*each->check.reason == keys.begin()->first) entry.cells.push_back(each->cell);
    entry.by_kind[*each->check.reason].push_back(each);
  }
  return entries;
}

}  // namespace

std::vector<Pitfall> pitfalls_of(const std::vector<CellCheck>& problems,
                                 const std::vector<Candidate>& candidates,
                                 const std::vector<std::string>& axes) {
  std::map<std::string, const Candidate*> by_id;
  for (const auto& cell : candidates) by_id.emplace(cell.id, &cell);
  std::vector<Pitfall> pitfalls;
  for (const Entry& entry : entries_of(problems)) {
    const check::Check& gravest = entry.by_kind.begin()->second.front()->check;
    std::vector<const Candidate*> cells;
    for (const auto& id : entry.cells) cells.push_back(by_id.at(id));
    Pitfall pitfall{.cells = entry.cells,
                    .subject = subject_of(cells, axes),
                    .way_out = cause_and_remedy(gravest.problem),
                    .gpu = gravest.gpu,
                    .case_name = gravest.case_name};
    for (const auto& [kind, group] : entry.by_kind) {
      pitfall.kinds.push_back(kind);
      pitfall.problem = joined({pitfall.problem, group.front()->check.problem.summary}, " ");
      if (kind == Obstacle::too_slow && group.size() > 1)
        pitfall.problem = joined({pitfall.problem, "That is the slowest of these builds."}, " ");
      if (kind == Obstacle::lost_kernels)
        pitfall.way_out = joined({pitfall.way_out, ways_to_keep_kernels(group)}, " ");
    }
    pitfalls.push_back(std::move(pitfall));
  }
  return pitfalls;
}

}  // namespace matrix::recommend
