// Keeps the record of a search: each cell that it proposed, and how that stands. The check and the
// recommendation judge; this only puts their answers in the words of search.json.
#pragma once

#include "matrix/recommend/recommendation.hpp"
#include "matrix/search/search_result.hpp"

namespace matrix::search {

recommend::Goal goal_of(const SearchGoal& goal);

// A candidate's place is that of its cell in the results. The first is the baseline.
class Standings {
 public:
  Standings(const Results& results, SearchResult& record) : results_(results), record_(record) {}

  // Adds the candidate for the next cell, by its size and its code. Throws EnvironmentError if it is the
  // baseline, and was not built.
  SearchCandidate& add_next();
  // Rules out a candidate that saves nothing over the one that it was derived from.
  void require_smaller(size_t place, size_t than);
  // One process shows nothing to be within a limit. So a screen only rejects what breaks, or measures well
  // over.
  void screen(size_t place, const GpuRun& run, const GpuRun& baseline);
  // Takes the recommendation's answer for the cells that have timings, and its pick. Returns, by candidate,
  // the cases that speak against it.
  std::map<size_t, std::vector<std::string>> conclude();
  // The candidates that work, and that no smaller one matches in speed so far; largest first.
  std::vector<size_t> contenders() const;

 private:
  std::vector<std::string> set_times(size_t place, const GpuRun& run, const GpuRun& baseline);

  const Results& results_;
  SearchResult& record_;
};

}  // namespace matrix::search
