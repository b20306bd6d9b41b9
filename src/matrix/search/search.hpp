// The smallest package that runs one workload nearly as fast as the vendor's shared libraries do.
//
// Builds take seconds and runs of a whole suite take minutes, so the search spends them in that order:
//   1. Build each way to link. Whatever is no smaller than the baseline is out, without a run.
//   2. Screen on probes, a few cheap cases: take the smallest link that passes, NVIDIA's own smaller packages
//      among them. Then leave out one library at a time, largest first, and keep each step that passes. A
//      screen is one process, so it only rejects.
//   3. Time the finalists on the whole suite, taking turns with the baseline. The recommendation picks among
//      them. If it rejects what the probes let through, the cases that showed it become probes, and step 2
//      starts again.
// Step 2 is greedy: it makes one run for each library rather than one for each subset.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/results/results.hpp"
#include "core/suite/suite.hpp"
#include "matrix/search/search_result.hpp"

namespace matrix::search {

// The world outside the search.
struct SearchHooks {
  // Adds a cell for each profile to the results, named by candidate_name(). Returns what `drop` could leave
  // out of each besides, largest first: the shipped libraries that are only ever dlopened.
  std::function<std::vector<std::vector<std::string>>(const std::vector<LinkProfile>&)> build;
  // One run, not yet judged, for each of these built profiles. Empty where there is no GPU.
  std::function<std::vector<GpuRun>(const std::vector<LinkProfile>&, const Suite&, unsigned processes)> time;
  // Gets what is known so far, before each long run. May be empty.
  std::function<void(const SearchResult&)> save;
};

// Throws EnvironmentError if the baseline cannot be built or run. The results end with the timings of the
// last round, since only runs that took turns may be compared.
SearchResult search(const SearchGoal& goal, const Suite& suite, Results& results, const SearchHooks& hooks);

}  // namespace matrix::search
