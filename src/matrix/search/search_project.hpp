// The smallest package of a project: each cell of its matrix as built, pruned, and pruned and compressed.
#pragma once

#include "matrix/pipeline/pipeline.hpp"
#include "matrix/search/search_result.hpp"
#include "workload/program/gpus.hpp"

namespace matrix::search {

struct ProjectSearch {
  SearchResult result;
  // Every candidate, for the report.
  pipeline::Build build;
};

// `device` is a GPU among the goal's, if this machine has one.
ProjectSearch search_project(pipeline::Plan plan, const pipeline::PlanOptions& options,
                             const SearchGoal& goal, const std::optional<workload::GpuDevice>& device,
                             Store& store);

}  // namespace matrix::search
