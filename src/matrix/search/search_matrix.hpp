// The search with real builds and a real GPU.
#pragma once

#include "matrix/pipeline/pipeline.hpp"
#include "matrix/search/search.hpp"

namespace matrix::search {

struct SearchRequest {
  // The matrix gives the versions, their sources and the suite. Its `link` axis is not used.
  pipeline::PlanOptions plan;
  // With no GPUs: the matrix's, else this machine's.
  SearchGoal goal;
  // Gets search.json and the report, and before each long run what is known so far.
  std::optional<fs::path> out;
};

SearchResult search_matrix(SearchRequest request, Store& store);

}  // namespace matrix::search
