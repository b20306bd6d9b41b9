// `matrix bench`: one node's share of a bundle.
#pragma once

#include "ci/bundle/bundle.hpp"
#include "matrix/bench/bench.hpp"

namespace matrix::ci {

struct NodeRun {
  // Only the shard's cells, timed and judged.
  Results results;
  // What kept this node from timing cells that another might time, such as having no GPU.
  std::string problem;
};

// Each GPU model in the node times every cell of the shard. The GPUs of one model share the work, a baseline
// and its cells at a time, and all work at once.
NodeRun bench_bundle(const Bundle& bundle, Shard shard, const workload::BenchOptions& options);

// Every cell of the bundle, so that a shard that is never merged in shows as not timed.
Results with_other_shards(const Bundle& bundle, Shard shard, Results timed);

}  // namespace matrix::ci
