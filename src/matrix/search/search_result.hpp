// The fields of SearchResult, and of what it holds, are the keys of search.json.
#pragma once

#include "core/results/results.hpp"
#include "core/suite/suite.hpp"

namespace matrix::search {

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
  // Present if `relink` was tried.
  std::optional<bool> modify_nvidia_libraries;
};

// How much is known of a candidate: its contents, a screening run, or a run of the whole suite.
enum class Evidence { inventory, probes, suite };
constexpr auto enum_names(Evidence /*unused*/) {
  return std::array{"inventory", "probes", "suite"};
}

// `possible` is what nothing has ruled out; only a run of the whole suite `meets` the goal. They are in
// order of merit.
enum class Standing { not_built, no_smaller, broken, too_slow, noisy, possible, meets };
constexpr auto enum_names(Standing /*unused*/) {
  return std::array{"not-built", "no-smaller", "broken", "too-slow", "noisy", "possible", "meets"};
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
  // In the search of a project.
  std::optional<Axes> axes;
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
  // Its matrix's name, where a project was searched in place of a suite.
  std::optional<std::string> project;
};

}  // namespace matrix::search
