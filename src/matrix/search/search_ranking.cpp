#include "matrix/search/search_ranking.hpp"

#include <numeric>

#include <fmt/ranges.h>

#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "matrix/recommend/candidate.hpp"

namespace matrix::search {
namespace {

// One process on a few short cases scatters by this much; a screen must not reject for less.
constexpr double screening_allowance = 1.05;
constexpr double screening_case_allowance = 1.2;
// Speeds this close are one point of the frontier.
constexpr double same_speed = 1.01;
constexpr size_t cases_to_blame = 3;

std::string detail_of(const Case& work) {
  switch (work.op) {
    case Op::conv:
      return fmt::format("{} {} {} {}", name_of(work.conv.api), name_of(work.conv.search),
                         name_of(work.conv.layout), work.conv.groups > 1);
    case Op::rnn:
      return fmt::format("{} {}", name_of(work.rnn.cell), work.rnn.algorithm);
    case Op::gemm:
      return name_of(work.gemm.library);
    case Op::attention:
      return name_of(work.attention.mask);
  }
  throw std::logic_error("no such operation");
}

std::string kind_of(const Case& work) {
  return fmt::format("{} {} {} {} {}", name_of(work.op), name_of(work.pass), name_of(work.dtype),
                     detail_of(work), work.epilogue.fused());
}

// Roughly its multiplications.
double cost_of(const Case& work) {
  const auto product = [](const std::vector<int64_t>& sizes) {
    return std::accumulate(sizes.begin(), sizes.end(), 1.0,
                           [](double so_far, int64_t size) { return so_far * static_cast<double>(size); });
  };
  const Rnn& rnn = work.rnn;
  const Attention& attention = work.attention;
  switch (work.op) {
    case Op::conv:
      return product(output_shape(work.conv)) * product(work.conv.filter) /
             static_cast<double>(work.conv.filter.at(0));
    case Op::rnn:
      return product({rnn.sequence, rnn.batch, rnn.layers, rnn.hidden_size, rnn.hidden_size});
    case Op::gemm:
      return product({work.gemm.batch_count, work.gemm.m, work.gemm.n, work.gemm.k});
    case Op::attention:
      return product({2, attention.batch, attention.heads, attention.q_length, attention.kv_length,
                      attention.head_size});
  }
  throw std::logic_error("no such operation");
}

// By how much slower each surely is, since among hundreds of cases the largest ratio is mostly noise.
std::vector<const check::CaseDifference*> slowest_first(const check::RunDifference& run) {
  std::vector<const check::CaseDifference*> compared;
  for (const check::CaseDifference& work : run.cases) {
    if (work.pairing == check::Pairing::compared) compared.push_back(&work);
  }
  std::ranges::stable_sort(compared, std::greater(),
                           [](const auto* work) { return work->time.comparison.low; });
  return compared;
}

// One process shows nothing to be within a limit. So a screen only rejects, and only what measured well over.
std::optional<Standing> standing_from(const check::Check& check, Evidence evidence, const SearchGoal& goal) {
  if (!check.reason || check.reason == recommend::Obstacle::no_reference) return std::nullopt;
  if (!check.share) return Standing::broken;
  if (check.outcome == check::Outcome::over) return Standing::too_slow;
  if (evidence == Evidence::suite) return Standing::noisy;
  const double most = check.case_name.empty() ? (1 + goal.max_slowdown) * screening_allowance
                                              : (1 + goal.max_case_slowdown) * screening_case_allowance;
  return 1 + *check.share > most ? std::optional(Standing::too_slow) : std::nullopt;
}

std::string reason_from(const check::Check& check, Standing standing, size_t count, const GpuRun& run) {
  if (standing == Standing::broken) {
    const auto own = std::ranges::find(run.cases, check.case_name, &CaseResult::name);
    if (check.case_name.empty() || !ran_cases(run))
      return run.not_run_reason.empty() ? check.problem.cause : run.not_run_reason;
    return fmt::format("{} of {} failed; {}: {}", count, count_of(run.cases.size(), "case"), check.case_name,
                       own != run.cases.end() && !own->reason.empty() ? own->reason : check.problem.cause);
  }
  if (standing == Standing::noisy) {
    return fmt::format("{} may be {:.1f}% slower; more --processes could tell",
                       check.case_name.empty() ? "it" : check.case_name,
                       100 * check.at_most.value_or(*check.share));
  }
  return check.case_name.empty()
             ? fmt::format("{:.1f}% slower", 100 * *check.share)
             : fmt::format("{} takes {:.2f} times as long", check.case_name, 1 + *check.share);
}

// Whether nobody would choose `larger` over `smaller`.
bool beats(const SearchCandidate& smaller, const SearchCandidate& larger) {
  if (smaller.shipped_bytes >= larger.shipped_bytes || smaller.standing < larger.standing) return false;
  if (smaller.standing == Standing::meets && larger.standing != Standing::meets) return true;
  if (smaller.evidence < larger.evidence) return false;
  if (!smaller.overall || !larger.overall) return smaller.lost_kernels <= larger.lost_kernels;
  const double noise = larger.evidence == Evidence::probes ? screening_allowance : same_speed;
  return smaller.overall->ratio <= larger.overall->ratio * noise;
}

}  // namespace

std::string candidate_name(const LinkProfile& link) {
  std::vector<std::string> words;
  for (const auto& [library, mode] : link.modes()) {
    if (mode != LinkMode::dynamic) words.push_back(library + "-" + name_of(mode));
    if (link.relinks(library)) words.push_back(library + "-relinked");
  }
  if (words.empty()) words.emplace_back("dynamic");
  if (!link.archs.empty()) words.emplace_back("pruned");
  for (const auto& library : link.drop) words.push_back("no-" + library);
  return fmt::to_string(fmt::join(words, "-"));
}

std::vector<LinkProfile> ways_to_link(const std::vector<std::string>& gpus) {
  std::vector<LinkProfile> ways;
  for (const LinkMode cudnn : {LinkMode::dynamic, LinkMode::minimal}) {
    if (cudnn != LinkMode::dynamic) ways.push_back({.cudnn = cudnn, .archs = gpus});
    ways.push_back({.cudnn = cudnn, .cublas = LinkMode::minimal, .archs = gpus});
    if (!gpus.empty()) ways.push_back({.cudnn = cudnn, .archs = gpus, .relink = true});
  }
  return ways;
}

LinkProfile without(LinkProfile link, const std::string& library) {
  link.drop.insert(std::ranges::lower_bound(link.drop, library), library);
  return link;
}

std::set<std::string> parts_outside(const NvidiaLibrary& library, const std::vector<std::string>& subset,
                                    const std::vector<ShippedFile>& files) {
  std::set<std::string> parts;
  for (const ShippedFile& file : files) {
    const auto part = name_for_drop(file.name);
    if (part && library_of_drop(*part).name == library.name) parts.insert(*part);
  }
  for (const std::string& part : subset) {
    if (parts.erase(part) == 0) return {};
  }
  return parts;
}

Suite probes_of(const Suite& suite, const std::set<std::string>& also) {
  std::map<std::string, const Case*> cheapest;
  for (const Case& work : suite.cases) {
    const Case*& best = cheapest[kind_of(work)];
    if (best == nullptr || cost_of(work) < cost_of(*best)) best = &work;
  }
  Suite probes{.name = suite.name};
  for (const Case& work : suite.cases) {
    if (cheapest.at(kind_of(work)) == &work || also.contains(work.name)) probes.cases.push_back(work);
  }
  return probes;
}

std::vector<std::string> assess(SearchCandidate& candidate, Evidence evidence, const GpuRun& run,
                                const GpuRun& baseline, const SearchGoal& goal) {
  const Results results{.cells = {{.id = "baseline"}, {.id = candidate.name, .baseline = "baseline"}}};
  const check::RunDifference difference =
      check::compare_runs({results, results.cells[1], &run}, {results, results.cells[0], &baseline});
  const auto checks = check::check_times(
      difference, {.slowdown = goal.max_slowdown, .case_slowdown = goal.max_case_slowdown});
  std::map<Standing, std::vector<const check::Check*>> objections;
  for (const check::Check& check : checks) {
    if (const auto standing = standing_from(check, evidence, goal)) objections[*standing].push_back(&check);
  }
  const auto slowest = slowest_first(difference);
  candidate.evidence = evidence;
  candidate.standing = evidence == Evidence::suite ? Standing::meets : Standing::possible;
  candidate.reason.clear();
  candidate.overall.reset();
  candidate.worst_case.reset();
  if (!objections.contains(Standing::broken)) {
    candidate.overall = difference.overall->comparison;
    candidate.worst_case = {slowest.front()->name(), slowest.front()->time.comparison};
  }
  if (objections.empty()) return {};

  auto& [standing, gravest] = *objections.begin();
  std::ranges::stable_sort(gravest, std::greater(), [](const check::Check* check) {
    return std::pair(!check->case_name.empty(), check->share);
  });
  std::vector<std::string> names;
  for (const check::Check* check : gravest) {
    if (!check->case_name.empty()) names.push_back(check->case_name);
  }
  candidate.standing = standing;
  candidate.reason = reason_from(*gravest.front(), standing, names.size(), run);
  for (size_t i = 0; standing != Standing::broken && i < slowest.size(); ++i)
    names.push_back(slowest[i]->name());
  names.resize(std::min(names.size(), cases_to_blame));
  return names;
}

std::vector<size_t> frontier_of(const std::vector<SearchCandidate>& candidates) {
  const auto works = [](const SearchCandidate& candidate) {
    return candidate.standing >= Standing::too_slow;
  };
  std::vector<size_t> frontier = {0};
  for (size_t index = 1; index < candidates.size(); ++index) {
    const auto is_better = [&](const SearchCandidate& other) {
      return works(other) && beats(other, candidates[index]);
    };
    if (works(candidates[index]) && std::ranges::none_of(candidates, is_better)) frontier.push_back(index);
  }
  std::ranges::stable_sort(frontier, std::greater(),
                           [&](size_t index) { return candidates[index].shipped_bytes; });
  return frontier;
}

}  // namespace matrix::search
