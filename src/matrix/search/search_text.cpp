#include "matrix/search/search_text.hpp"

#include <fmt/ranges.h>

#include "core/document/document.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "package/prune/ownership.hpp"

namespace matrix::search {
namespace {

std::string time_text(const SearchCandidate& candidate) {
  if (!candidate.overall) return "";
  const Comparison& overall = *candidate.overall;
  if (candidate.evidence != Evidence::suite) return format_ratio(overall.ratio);
  return format_interval(overall.ratio, overall.low, overall.high);
}

std::string saving_text(const SearchCandidate& candidate, const SearchCandidate& baseline) {
  if (!candidate.shipped_bytes || &candidate == &baseline) return "";
  return format_ratio(static_cast<double>(*candidate.shipped_bytes) /
                      static_cast<double>(*baseline.shipped_bytes));
}

std::string verdict_text(const SearchCandidate& candidate, const SearchCandidate& baseline) {
  constexpr std::array words = {"not built",         "no smaller",    "broken",        "too slow",
                                "too noisy to tell", "not ruled out", "meets the goal"};
  return &candidate == &baseline ? "baseline" : words.at(static_cast<size_t>(candidate.standing));
}

void add_candidates(Document& document, const char* heading, const std::vector<const SearchCandidate*>& rows,
                    const SearchCandidate& baseline) {
  if (rows.empty()) return;
  constexpr std::array checked_by = {"reading its files", "running the probes", "running the suite"};
  Table table{heading,
              {"candidate", ">ships", ">size vs baseline", ">time vs baseline", "checked by", "verdict"}};
  for (const SearchCandidate* row : rows) {
    table.rows.push_back({row->name, row->shipped_bytes ? format_bytes(*row->shipped_bytes) : "",
                          saving_text(*row, baseline), time_text(*row),
                          row->shipped_bytes ? checked_by.at(static_cast<size_t>(row->evidence)) : "",
                          verdict_text(*row, baseline)});
  }
  // Candidates that were not built mostly share one long reason.
  ByReason reasons;
  for (const SearchCandidate* row : rows) {
    if (!row->reason.empty()) reasons.add(row->reason, row->name);
  }
  Lines lines;
  for (const auto& [reason, names] : reasons.groups())
    lines.push_back(joined(names) + ": " + reason.substr(0, reason.find('\n')));
  document.table(table).attach().list("", lines);
}

std::string profile_yaml(const LinkProfile& link) {
  Lines modes;
  for (const auto& [library, mode] : link.modes()) modes.push_back(library + ": " + name_of(mode));
  std::string text = joined(modes);
  if (!link.archs.empty()) text += fmt::format(", archs: [{}]", fmt::join(link.archs, ", "));
  if (link.relink) text += ", relink: true";
  if (!link.drop.empty()) text += fmt::format(", drop: [{}]", fmt::join(link.drop, ", "));
  return "{" + text + "}";
}

Lines recommendation_lines(const SearchResult& result, const SearchCandidate& chosen) {
  const SearchCandidate& baseline = result.candidates.front();
  if (&chosen == &baseline)
    return {fmt::format("Recommendation: keep {}; nothing smaller met the goal.",
                        result.project ? baseline.name : "NVIDIA's shared libraries")};
  Lines lines{fmt::format(
      "Recommendation: {} saves {} of {} ({:.1f}%).", chosen.name, format_bytes(result.saved_bytes),
      format_bytes(*baseline.shipped_bytes),
      100 * static_cast<double>(result.saved_bytes) / static_cast<double>(*baseline.shipped_bytes))};
  if (const auto& worst = chosen.worst_case) {
    lines.push_back(fmt::format("The suite's time changes by {}; {}.", time_text(chosen),
                                worst->comparison.verdict != Verdict::slower
                                    ? "no case was found slower"
                                    : fmt::format("the most clearly slowed case, {}, by {}", worst->name,
                                                  format_ratio(worst->comparison.ratio))));
  }
  if (!chosen.axes) lines.insert(lines.end(), {"  links:", "    smallest: " + profile_yaml(chosen.link)});
  for (const auto& [axis, value] : chosen.axes.value_or(Axes()))
    lines.push_back(fmt::format("  {}: {}", axis, value));
  if (chosen.link.relink)
    lines.push_back(
        fmt::format("{}. Use `relink` only with NVIDIA's permission.", prune::licence_restriction));
  return lines;
}

std::string cost_text(const SearchResult& result) {
  const SearchCost& cost = result.cost;
  const std::string builds = fmt::format("{} ({:.0f} s)", count_of(cost.builds, "build"), cost.build_seconds);
  if (!result.gpu) return fmt::format("The search took {} and no run.", builds);
  if (result.project)
    return fmt::format("The search took {}, and timed {} ({:.0f} s).", builds,
                       count_of(cost.suite_runs, "candidate"), cost.gpu_seconds);
  return fmt::format("The search took {}, {} of {} and {} of all {} ({:.0f} s on the GPU).", builds,
                     count_of(cost.screening_runs, "run"), count_of(cost.probe_cases, "probe"),
                     count_of(cost.suite_runs, "run"), count_of(cost.suite_cases, "case"), cost.gpu_seconds);
}

}  // namespace

std::string search_text(const SearchResult& result) {
  const auto named = [&](const std::string& name) {
    return &*std::ranges::find(result.candidates, name, &SearchCandidate::name);
  };
  std::vector<const SearchCandidate*> frontier;
  std::vector<const SearchCandidate*> others;
  for (const auto& name : result.frontier) frontier.push_back(named(name));
  for (const SearchCandidate& candidate : result.candidates) {
    if (std::ranges::count(frontier, &candidate) == 0) others.push_back(&candidate);
  }
  Document document;
  document.lines(recommendation_lines(result, *named(result.recommendation)));
  const std::string subject = result.project ? "Project " + *result.project
                                             : fmt::format("Suite {} with CUDA {} and cuDNN {}", result.suite,
                                                           result.cuda_version, result.cudnn_version);
  document.lines({fmt::format("{}, for {}{}.", subject, joined(gpu_labels(result.goal.gpus)),
                              result.gpu ? ", run on " + result.gpu->name : ""),
                  fmt::format("Goal: at most {:g}% slower overall, and no case over {:g}% slower.",
                              100 * result.goal.max_slowdown, 100 * result.goal.max_case_slowdown)});
  add_candidates(document, "Frontier: no smaller candidate is as fast as these", frontier,
                 result.candidates.front());
  add_candidates(document, "Also tried", others, result.candidates.front());
  return document.paragraph(cost_text(result)).attach().lines(result.notes).text();
}

}  // namespace matrix::search
