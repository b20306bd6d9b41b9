#include "matrix/search/standings.hpp"

#include "core/text/units.hpp"

namespace matrix::search {
namespace {

using check::Reason;

// One process on a few short cases scatters by this much; a screen must not reject for less.
constexpr double screening_allowance = 1.05;
constexpr double screening_case_allowance = 1.2;
constexpr size_t cases_to_blame = 3;

Standing standing_for(Reason reason) {
  if (reason == Reason::too_slow || reason == Reason::slow_case) return Standing::too_slow;
  return reason == Reason::noisy ? Standing::noisy : Standing::broken;
}

// Sets the standing and the reason from the gravest of the checks that it did not pass.
void object(SearchCandidate& candidate, const check::Checks& objections) {
  if (objections.empty()) return;
  const check::Check& gravest = *std::ranges::min_element(objections, {}, [](const check::Check& each) {
    return std::tuple(standing_for(*each.reason), each.case_name.empty(), -each.share.value_or(0));
  });
  const Problem& problem = gravest.problem;
  candidate.standing = standing_for(*gravest.reason);
  candidate.reason =
      joined({gravest.case_name, problem.summary.empty() ? problem.cause : problem.summary}, ": ");
  if (candidate.standing == Standing::noisy) candidate.reason += "; " + problem.cause;
}

}  // namespace

recommend::Goal goal_of(const SearchGoal& goal) {
  return {{.gpus = architectures_named(goal.gpus),
           .slowdown = goal.max_slowdown,
           .case_slowdown = goal.max_case_slowdown}};
}

SearchCandidate& Standings::add_next() {
  const size_t place = record_.candidates.size();
  const CellResult& cell = results_.cells.at(place);
  SearchCandidate& candidate = record_.candidates.emplace_back(SearchCandidate{cell.id, cell.link});
  if (cell.status != CellStatus::ok) {
    if (place == 0) throw EnvironmentError("the baseline, {}, was not built: {}", cell.id, cell.reason);
    std::tie(candidate.standing, candidate.reason) = std::pair(Standing::not_built, cell.reason);
    return candidate;
  }
  candidate.shipped_bytes = cell.size->shipped_bytes;
  if (cell.coverage) candidate.lost_kernels = cell.coverage->lost;
  if (place == 0) {
    record_.cuda_version = cell.provenance.cuda_version;
    record_.cudnn_version = cell.provenance.cudnn_version;
    return candidate;
  }
  check::Checks checks = check::check(
      check::subject_of(results_, cell), check::subject_of(results_, results_.cells[0]),
      {.gpus = architectures_named(record_.goal.gpus), .lost_kernels = true, .dropped_gpus = true});
  // A run may yet show that PTX serves.
  std::erase_if(checks, [](const check::Check& each) { return each.outcome != check::Outcome::over; });
  object(candidate, checks);
  require_smaller(place, 0);
  return candidate;
}

void Standings::require_smaller(size_t place, size_t than) {
  SearchCandidate& candidate = record_.candidates[place];
  const std::optional<uint64_t>& other = record_.candidates[than].shipped_bytes;
  if (!other || candidate.shipped_bytes < other) return;
  candidate.standing = Standing::no_smaller;
  candidate.reason.clear();
}

// Returns the compared cases by how much slower each surely is, since among hundreds the largest ratio is
// mostly noise.
std::vector<std::string> Standings::set_times(size_t place, const GpuRun& run, const GpuRun& baseline) {
  const check::Subject timings;
  check::RunDifference difference = check::compare_runs({timings, &run}, {{timings, &baseline}});
  std::erase_if(difference.cases, [](const auto& work) { return work.pairing != check::Pairing::compared; });
  std::ranges::stable_sort(difference.cases, std::greater(),
                           [](const auto& work) { return work.time.comparison.low; });
  SearchCandidate& candidate = record_.candidates[place];
  candidate.overall.reset();
  candidate.worst_case.reset();
  std::vector<std::string> names;
  if (candidate.standing == Standing::broken || !difference.overall) return names;
  candidate.overall = difference.overall->comparison;
  candidate.worst_case = {difference.cases[0].name(), difference.cases[0].time.comparison};
  for (const check::CaseDifference& work : difference.cases) names.push_back(work.name());
  return names;
}

void Standings::screen(size_t place, const GpuRun& run, const GpuRun& baseline) {
  const check::Limits limits{
      .slowdown = (1 + record_.goal.max_slowdown) * screening_allowance - 1,
      .case_slowdown = (1 + record_.goal.max_case_slowdown) * screening_case_allowance - 1};
  check::Checks checks =
      check::check({.timings = {&run, 1}}, {.name = "the baseline", .timings = {&baseline, 1}}, limits);
  for (check::Check& each : checks) {
    if (each.share > (each.case_name.empty() ? limits.slowdown : limits.case_slowdown))
      each.reason = Reason::too_slow;
  }
  std::erase_if(checks, [](const check::Check& each) {
    return !each.reason || each.reason == Reason::noisy || each.reason == Reason::no_reference;
  });
  record_.candidates[place].evidence = Evidence::probes;
  object(record_.candidates[place], checks);
  set_times(place, run, baseline);
}

std::map<size_t, std::vector<std::string>> Standings::conclude() {
  const recommend::Recommendation advice = recommend::recommend(results_, goal_of(record_.goal));
  std::map<size_t, std::vector<std::string>> against;
  for (size_t place = 0; place < record_.candidates.size(); ++place) {
    SearchCandidate& candidate = record_.candidates[place];
    const CellResult& cell = results_.cells[place];
    const check::Checks& objections = advice.cells[place].checks;
    if (advice.references.empty() && candidate.standing == Standing::possible) object(candidate, objections);
    if (cell.timings.empty()) continue;
    std::tie(candidate.evidence, candidate.standing, candidate.reason) =
        std::tuple(Evidence::suite, Standing::meets, "");
    object(candidate, objections);
    if (place == 0) continue;
    std::vector<std::string>& cases = against[place];
    for (const check::Check& each : objections) {
      if (!each.case_name.empty() && standing_for(*each.reason) == candidate.standing)
        cases.push_back(each.case_name);
    }
    std::ranges::move(set_times(place, cell.timings[0], results_.cells[0].timings.at(0)),
                      std::back_inserter(cases));
    cases.resize(std::min(cases.size(), cases_to_blame));
  }
  const SearchCandidate& baseline = record_.candidates[0];
  record_.recommendation = advice.ship.value_or(baseline.name);
  record_.frontier.clear();
  std::vector<SearchCandidate> largest_first = record_.candidates;
  std::ranges::stable_sort(largest_first, std::greater(), &SearchCandidate::shipped_bytes);
  for (const SearchCandidate& each : largest_first) {
    const bool chosen = each.name == record_.recommendation;
    if (chosen)
      record_.saved_bytes = *baseline.shipped_bytes - std::min(*baseline.shipped_bytes, *each.shipped_bytes);
    if (chosen || each.name == baseline.name ||
        (each.standing >= Standing::too_slow && std::ranges::count(advice.frontier, each.name) > 0))
      record_.frontier.push_back(each.name);
  }
  record_.notes.clear();
  if (!advice.ship) record_.notes = {sentence(advice.headline) + " " + joined(advice.reasons, " ")};
  return against;
}

std::vector<size_t> Standings::contenders() const {
  std::vector<size_t> places;
  std::vector<std::pair<double, double>> points;
  for (const SearchCandidate& each : record_.candidates) {
    if (!each.overall) continue;
    places.push_back(&each - record_.candidates.data());
    points.emplace_back(static_cast<double>(*each.shipped_bytes), each.overall->ratio);
  }
  std::vector<size_t> best;
  for (const size_t point : recommend::pareto_frontier(points, screening_allowance - 1))
    best.insert(best.begin(), places[point]);
  return best;
}

}  // namespace matrix::search
