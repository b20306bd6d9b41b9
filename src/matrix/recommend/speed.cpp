#include "matrix/recommend/speed.hpp"

#include <cmath>

namespace matrix::recommend {
namespace {

using CaseNames = std::set<std::string>;

struct CaseSets {
  CaseNames timed_by_any_cell;
  std::optional<CaseNames> timed_by_every_anchor;
};

std::string anchor_of(const judge::CellIndex& index, const CellResult& cell, const std::string& gpu) {
  const CellResult* const baseline = index.baseline_of(cell);
  const auto is_anchor = [&](const GpuRun& run) {
    return run.gpu.name == gpu && std::ranges::any_of(run.cases, is_timed);
  };
  return baseline != nullptr && std::ranges::any_of(baseline->timings, is_anchor) ? baseline->id : cell.id;
}

std::map<std::string, CaseSets> case_sets_by_gpu(const judge::CellIndex& index) {
  std::map<std::string, CaseSets> by_gpu;
  for (const auto& cell : index.results().cells) {
    if (cell.status != CellStatus::ok) continue;
    for (const auto& run : cell.timings) {
      CaseNames names;
      for (const auto& result : run.cases) {
        if (is_timed(result)) names.insert(result.name);
      }
      auto& [any, every] = by_gpu[run.gpu.name];
      any.insert(names.begin(), names.end());
      if (names.empty() || anchor_of(index, cell, run.gpu.name) != cell.id) continue;
      if (!every) every = names;
      std::erase_if(*every, [&](const std::string& name) { return !names.contains(name); });
    }
  }
  return by_gpu;
}

std::optional<double> level_of(const GpuRun& run, const CaseNames& common) {
  check::CaseList cases;
  for (const auto& result : run.cases) {
    if (common.contains(result.name)) cases.push_back(&result);
  }
  const std::vector<double> means = check::geometric_means(cases);
  return !means.empty() && std::isfinite(median(means)) ? std::optional(median(means)) : std::nullopt;
}

std::vector<std::string> missing_cases(const CellResult& cell, const GpuRun& run, CaseNames missing) {
  for (const auto& result : run.cases) {
    // An older version may lack an operation. Then its baseline does too, or the check against that fails.
    const bool excused = result.status == CaseStatus::unsupported && !cell.baseline.empty();
    if (excused || result.status == CaseStatus::wrong_values || is_timed(result)) missing.erase(result.name);
  }
  return {missing.begin(), missing.end()};
}

}  // namespace

Pace pace_of(const check::RunDifference& run) {
  if (!run.overall) return {};
  Pace pace{.overall = run.overall->comparison, .at_most = run.overall->at_most, .case_at_most = 0};
  if (const auto* slowest = run.slowest()) pace.slowest = slowest->time.comparison.ratio;
  for (const check::CaseDifference& work : run.cases) {
    if (work.pairing != check::Pairing::compared || !pace.case_at_most) continue;
    pace.case_at_most = work.time.at_most ? std::max(pace.case_at_most, work.time.at_most) : std::nullopt;
  }
  return pace;
}

std::vector<std::vector<Speed>> speeds_of(const judge::CellIndex& index) {
  const auto sets = case_sets_by_gpu(index);
  std::vector<std::vector<Speed>> speeds;
  for (const auto& cell : index.results().cells) {
    auto& of_cell = speeds.emplace_back();
    for (const auto& run : cell.timings) {
      if (cell.status != CellStatus::ok || !ran_cases(run)) continue;
      const auto& [any, every] = sets.at(run.gpu.name);
      Speed& speed = of_cell.emplace_back(Speed{.gpu = run.gpu.name,
                                                .sm = run.gpu.sm,
                                                .anchor = anchor_of(index, cell, run.gpu.name),
                                                .missing_cases = missing_cases(cell, run, any)});
      if (speed.anchor == cell.id && every) speed.level_us = level_of(run, *every);
    }
  }
  return speeds;
}

}  // namespace matrix::recommend
