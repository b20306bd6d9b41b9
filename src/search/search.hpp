// The smallest package that runs one workload nearly as fast as the vendor's shared libraries do.
//
// Builds take seconds and runs of a whole suite take minutes, so the search spends them in that order:
//   1. Build each way to link. Whatever is no smaller than the baseline is out, without a run.
//   2. Screen on probes, a few cheap cases: take the smallest link that passes, then leave out one library at
//      a time, largest first, and keep each step that passes. A screen is one process, so it only rejects.
//   3. Time the finalists on the whole suite, taking turns with the baseline. Only this accepts. If it
//      rejects what the probes let through, the cases that showed it become probes, and step 2 starts again.
// Step 2 is greedy: it makes one run for each library rather than one for each subset.
//
// The fields of SearchResult, and of what it holds, are the keys of search.json.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/results.hpp"
#include "suite/suite.hpp"

namespace matrix {

struct SearchGoal {
  // Of the whole suite: the weighted geometric mean of its cases.
  double max_slowdown = 0.02;
  // A mean over many cases hides one that became several times slower.
  double max_case_slowdown = 0.25;
  // "sm_90". Archives are pruned to these.
  std::vector<std::string> gpus;
  unsigned processes = 5;
  // How many candidates get a run of the whole suite in one round.
  unsigned finalists = 4;
};

// How much is known of a candidate: its contents, a screening run, or a run of the whole suite.
enum class Evidence { inventory, probes, suite };
constexpr auto enum_names(Evidence /*unused*/) {
  return std::array{"inventory", "probes", "suite"};
}

// `possible` is what nothing has ruled out; only a run of the whole suite `meets` the goal.
enum class Standing { not_built, no_smaller, broken, too_slow, possible, meets };
constexpr auto enum_names(Standing /*unused*/) {
  return std::array{"not-built", "no-smaller", "broken", "too-slow", "possible", "meets"};
}

struct WorstCase {
  std::string name;
  Comparison comparison;
};

struct SearchCandidate {
  std::string name;
  LinkProfile link;
  Standing standing = Standing::possible;
  Evidence evidence = Evidence::inventory;
  std::string reason;
  std::optional<uint64_t> shipped_bytes;
  std::optional<uint64_t> lost_kernels;
  // Against the baseline, on the cases that `evidence` names.
  std::optional<Comparison> overall;
  std::optional<WorstCase> worst_case;
};

struct SearchCost {
  unsigned builds = 0;
  unsigned screening_runs = 0;
  unsigned probe_cases = 0;
  unsigned suite_runs = 0;
  unsigned suite_cases = 0;
  double build_seconds = 0;
  double gpu_seconds = 0;
};

struct SearchResult {
  int format = 1;
  // False in what is saved along the way.
  bool finished = false;
  std::string suite;
  std::string cuda_version;
  std::string cudnn_version;
  SearchGoal goal;
  // Absent where nothing ran.
  std::optional<Gpu> gpu;
  // The baseline first, then in the order in which they were tried.
  std::vector<SearchCandidate> candidates;
  // Names, largest first: the candidates that work, and that no smaller one matches in speed.
  std::vector<std::string> frontier;
  std::string recommendation;
  uint64_t saved_bytes = 0;
  SearchCost cost;
  std::vector<std::string> notes;
};

struct Built {
  // Its status and reason, `size`, `coverage` and the versions in `provenance`.
  CellResult cell;
  // What `drop` could leave out besides, largest first: the shipped libraries that are only ever dlopened.
  std::vector<std::string> droppable;
};

// The world outside the search.
struct Laboratory {
  std::function<std::vector<Built>(const std::vector<LinkProfile>&)> build;
  // One run, not yet judged, for each of these built profiles. Empty where there is no GPU.
  std::function<std::vector<GpuRun>(const std::vector<LinkProfile>&, const Suite&, unsigned processes)> time;
  // Gets what is known so far, before each long run. May be empty.
  std::function<void(const SearchResult&)> save;
};

// Throws EnvironmentError if the baseline cannot be built or run.
SearchResult search(const SearchGoal& goal, const Suite& suite, const Laboratory& laboratory);

std::string search_text(const SearchResult& result);

}  // namespace matrix
