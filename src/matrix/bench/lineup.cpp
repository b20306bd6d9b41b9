#include "matrix/bench/lineup.hpp"

#include <algorithm>
#include <chrono>

#include <spdlog/spdlog.h>

#include "core/system/parallel.hpp"

namespace matrix::bench {
namespace {

// Of the GPU's memory and the host's, even if all runners take their most at once.
constexpr double usable_share = 0.75;

}  // namespace

Lineup::Lineup(std::vector<CellRunner*> runners, const workload::BenchOptions& options)
    : runners_(std::move(runners)), most_(options.together / options.gpus) {
  const auto host_bytes = static_cast<double>(usable_memory_bytes()) / static_cast<double>(options.gpus);
  for (const CellRunner* runner : runners_) {
    const MemoryUse used = runner->memory_use();
    const double share = std::max(used.gpu_share, static_cast<double>(used.host_bytes) / host_bytes);
    if (share > 0) most_ = std::min(most_, static_cast<size_t>(usable_share / share));
  }
}

void Lineup::before(std::span<const size_t> turns) {
  const auto started = std::chrono::steady_clock::now();
  if (turns.empty() || runners_[turns.front()]->lacks_standby()) {
    dismiss_all();
    if (std::min(turns.size(), most_) > 1) start(turns.first(std::min(turns.size(), most_)));
  }
  size_t alive = 0;
  for (CellRunner* runner : runners_) alive += runner->standbys().size();
  for (CellRunner* runner : runners_) runner->expect_standbys(alive);
  seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
}

void Lineup::start(std::span<const size_t> turns) {
  for (const size_t turn : turns) runners_[turn]->add_standby(turns.size());
  const auto all_ready = [](CellRunner* runner) {
    return std::ranges::all_of(runner->standbys(), &Standby::becomes_ready);
  };
  if (std::ranges::all_of(runners_, all_ready)) return;
  // As on a GPU in exclusive mode.
  spdlog::debug("{} runners could not start together, so each starts in its turn", turns.size());
  dismiss_all();
  most_ = 1;
}

void Lineup::dismiss_all() {
  for (CellRunner* runner : runners_) std::ranges::for_each(runner->standbys(), &Standby::dismiss);
  for (CellRunner* runner : runners_) runner->standbys().clear();
}

}  // namespace matrix::bench
