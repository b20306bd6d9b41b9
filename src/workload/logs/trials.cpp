#include "workload/logs/trials.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace matrix::logs {
namespace {

constexpr size_t longest_run = 1024;

bool alike(const Execution& a, const Execution& b) {
  return a.work == b.work && a.engine == b.engine && a.discards_result == b.discards_result &&
         a.fused_with == b.fused_with && a.caveats == b.caveats;
}

bool tried_before(const std::vector<Stretch>& run) {
  const auto same = [&](const Stretch& other) { return alike(other.execution, run.back().execution); };
  return std::any_of(run.begin(), run.end() - 1, same);
}

}  // namespace

void TrialFilter::executed(Execution execution, RecordPlace at) {
  std::vector<int64_t> problem = problem_key(execution.work);
  const bool same_pack = pack_uses_.value_or(0) > 0;
  if (problem != problem_ || (!same_pack && pack_was_shared_)) {
    flush();
  } else if (!same_pack && first_pack_ && run_.size() == 1 && run_.front().count == 2) {
    // cudnn-frontend warms up and times even a lone candidate, and the real call brings its own pack.
    sink_(run_.front(), 2);
    run_.clear();
  }
  if (!same_pack) first_pack_ = pack_uses_ && std::exchange(asked_heuristic_, false);
  if (pack_uses_) ++*pack_uses_;
  problem_ = std::move(problem);
  after_find_ |= std::exchange(called_find_, false);

  if (!run_.empty() && alike(run_.back().execution, execution)) {
    std::optional<uint64_t>& workspace = run_.back().execution.workspace;
    workspace = std::max(workspace, execution.workspace);
    ++run_.back().count;
    return;
  }
  // Once a candidate has come back as the winner, the search is over.
  const bool searching = run_.empty() || pack_was_shared_ || execution.discards_result;
  if (run_.size() >= longest_run || (!searching && tried_before(run_))) flush();
  pack_was_shared_ |= same_pack && !run_.empty();
  run_.push_back({std::move(execution), at});
}

Pass TrialFilter::failed() {
  const Pass pass = run_.back().execution.work.pass;
  if (--run_.back().count == 0) run_.pop_back();
  return pass;
}

void TrialFilter::called_find() {
  flush();
  called_find_ = true;
}

void TrialFilter::made_variant_pack() {
  pack_uses_ = 0;
}

bool TrialFilter::is_search() const {
  if (run_.size() < 2) return false;
  std::set<std::pair<std::vector<int64_t>, std::vector<int64_t>>> algorithms;
  for (const Stretch& stretch : run_) {
    Case work = stretch.execution.work;
    // A change of math mode alone is the program's own doing, unless cuDNN is searching.
    if (!after_find_) work.math.reset();
    algorithms.emplace(method_key(work), stretch.execution.engine);
  }
  return algorithms.size() >= (after_find_ || pack_was_shared_ ? 2U : 3U);
}

void TrialFilter::flush() {
  if (after_find_ && !run_.empty() && run_.front().execution.discards_result) {
    for (const Stretch& stretch : run_) sink_(stretch, stretch.execution.discards_result ? stretch.count : 0);
  } else if (is_search()) {
    for (size_t i = 0; i + 1 < run_.size(); ++i) sink_(run_[i], run_[i].count);
    // Not the first one's count, which may include a warm-up.
    const uint64_t each = run_[run_.size() - 2].count;
    const Stretch& last = run_.back();
    // A list of candidates may hold one twice.
    const bool winner = tried_before(run_) && !(pack_was_shared_ && last.count == each);
    sink_(last, winner ? 0 : std::min(each, last.count));
  } else {
    for (const Stretch& stretch : run_) sink_(stretch, 0);
  }
  run_.clear();
  pack_was_shared_ = after_find_ = false;
}

}  // namespace matrix::logs
