#include "check/timing/program_changes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace matrix::check {
namespace {

template <typename Change>
std::vector<Change> largest_first(const std::map<std::string_view, Change>& by_key) {
  std::vector<Change> changes;
  changes.reserve(by_key.size());
  for (const auto& [key, change] : by_key) changes.push_back(change);
  std::ranges::stable_sort(changes, std::greater(),
                           [](const Change& each) { return std::abs(each.own_us - each.their_us); });
  return changes;
}

bool is_wrong(const ProgramCall* call) {
  return call != nullptr && call->replay.status == CaseStatus::wrong_values;
}

}  // namespace

std::vector<CallChange> changed_calls(const GpuRun& own, const GpuRun& theirs) {
  std::map<std::string_view, CallChange> changes;
  const auto add = [&](const GpuRun& run, const ProgramCall* CallChange::* side, double CallChange::* time) {
    for (const ProgramCall& call : run.program.value().calls) {
      CallChange& change = changes[call.problem];
      change.*time += call.microseconds;
      const ProgramCall* const known = change.*side;
      if (known == nullptr ||
          std::pair(is_wrong(&call), call.microseconds) > std::pair(is_wrong(known), known->microseconds))
        change.*side = &call;
    }
  };
  add(own, &CallChange::own, &CallChange::own_us);
  add(theirs, &CallChange::theirs, &CallChange::their_us);
  return largest_first(changes);
}

std::vector<KernelChange> changed_kernels(const GpuRun& own, const GpuRun& theirs) {
  std::map<std::string_view, KernelChange> changes;
  const auto add = [&](const GpuRun& run, double KernelChange::* time) {
    std::set<std::string_view> in_calls;
    for (const ProgramCall& call : run.program.value().calls) {
      for (const KernelTime& kernel : call.replay.kernels) in_calls.insert(kernel.name);
    }
    for (const KernelTime& kernel : run.cases.at(0).kernels) {
      if (in_calls.contains(kernel.name)) continue;
      changes[kernel.name].kernel = &kernel;
      changes[kernel.name].*time += kernel.microseconds;
    }
  };
  add(own, &KernelChange::own_us);
  add(theirs, &KernelChange::their_us);
  return largest_first(changes);
}

CallChange telling_call(const GpuRun& own, const GpuRun& theirs) {
  std::vector<CallChange> changes = changed_calls(own, theirs);
  double in_calls = 0;
  double elsewhere = 0;
  for (const CallChange& change : changes) in_calls += change.own_us - change.their_us;
  for (const KernelChange& change : changed_kernels(own, theirs))
    elsewhere += change.own_us - change.their_us;
  std::erase_if(changes,
                [](const CallChange& each) { return each.own == nullptr || each.theirs == nullptr; });
  if (own.cases.at(0).status == CaseStatus::wrong_values) {
    const auto wrong = std::ranges::find_if(changes, is_wrong, &CallChange::own);
    return wrong != changes.end() ? *wrong : CallChange();
  }
  const auto slower =
      std::ranges::find_if(changes, [](const CallChange& each) { return each.own_us > each.their_us; });
  return slower != changes.end() && in_calls > elsewhere ? *slower : CallChange();
}

}  // namespace matrix::check
