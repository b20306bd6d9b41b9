#include "workload/logs/tally.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/text/enum_names.hpp"

namespace matrix::logs {
namespace {

constexpr size_t most_operations = 20'000;
constexpr size_t most_reasons = 100;
constexpr size_t longest_reason = 300;
constexpr size_t places_shown = 5;

std::string too_many_operations() {
  return fmt::format("beyond the first {} distinct operations", most_operations);
}

}  // namespace

void Tally::executed(const Execution& execution, RecordPlace at, uint64_t count) {
  ran_convolution_ |= execution.work.op == Op::conv;
  this->count(execution, position(at), count);
}

void Tally::count(const Execution& execution, const Position& at, uint64_t calls) {
  std::string key = case_key(execution.work, execution.fused_with);
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    lacks_some_calls_ |= entries_.size() == most_operations;
    if (entries_.size() == most_operations) return add(unused_, too_many_operations(), at, calls);
    found = entries_.emplace(std::move(key), Entry{at, {execution}}).first;
  }
  auto& [first, operation] = found->second;
  first = std::min(first, at);
  operation.calls += calls;
  operation.execution.workspace = std::max(operation.execution.workspace, execution.workspace);
  for (const std::string& caveat : execution.caveats) add(inexact_, caveat, at, calls);
}

void Tally::mentioned(const Execution& execution, RecordPlace at) {
  if (mentions_.size() == most_operations) return unused(too_many_operations(), at);
  const auto [found, added] =
      mentions_.try_emplace(problem_key(execution.work), Entry{position(at), {execution}});
  Execution& known = found->second.operation.execution;
  if (!added && execution.evidence <= known.evidence) known = execution;
}

void Tally::called_cublas(const Execution& execution, RecordPlace at) {
  if (cublas_calls_.size() == most_operations) return unused(too_many_operations(), at);
  ++cublas_calls_.try_emplace(problem_key(execution.work), Entry{position(at), {execution}})
        .first->second.operation.calls;
}

void Tally::called_by_cudnn(const Execution& execution, RecordPlace at) {
  if (cudnns_products_.size() < most_operations) ++cudnns_products_[problem_key(execution.work)];
  other_work("a product that cuDNN called as part of its own work", at);
}

void Tally::count_cublas_calls() {
  const auto discount = [&](const std::vector<int64_t>& problem, uint64_t counted) {
    const auto twin = cublas_calls_.find(problem);
    if (twin == cublas_calls_.end()) return;
    uint64_t& calls = twin->second.operation.calls;
    calls -= std::min(calls, counted);
  };
  for (const auto& [key, entry] : entries_)
    discount(problem_key(entry.operation.execution.work), entry.operation.calls);
  for (const auto& [problem, calls] : cudnns_products_) discount(problem, calls);
  for (const auto& [key, entry] : cublas_calls_) {
    if (entry.operation.calls > 0) count(entry.operation.execution, entry.first, entry.operation.calls);
  }
}

void Tally::other_work(const std::string& reason, RecordPlace at) {
  add(unused_, reason, position(at), 1);
}

void Tally::unused(const std::string& reason, RecordPlace at, uint64_t count) {
  lacks_some_calls_ = true;
  add(unused_, reason, position(at), count);
}

void Tally::inexact(const std::string& reason, RecordPlace at, uint64_t count) {
  add(inexact_, reason, position(at), count);
}

void Tally::add(Remarks& remarks, const std::string& reason, const Position& at, uint64_t count) {
  const std::string key = reason.substr(0, longest_reason);
  Count& remark = remarks[remarks.size() < most_reasons || remarks.contains(key) ? key : "other reasons"];
  remark.count += count;
  remark.first.insert(std::ranges::upper_bound(remark.first, at), at);
  if (remark.first.size() > places_shown) remark.first.pop_back();
}

std::vector<Remark> Tally::in_order(const Remarks& remarks) const {
  std::multimap<Position, Remark> sorted;
  for (const auto& [reason, count] : remarks) {
    Remark& remark = sorted.emplace(count.first.front(), Remark{reason, count.count})->second;
    for (const Position& each : count.first) remark.places.push_back(place(each));
  }
  std::vector<Remark> result;
  for (auto& [first, remark] : sorted) result.push_back(std::move(remark));
  return result;
}

void Tally::move_into(ImportedLog& log) {
  count_cublas_calls();
  for (const auto& [key, entry] : mentions_) {
    const Execution& execution = entry.operation.execution;
    const bool failed = execution.evidence == Evidence::failed;
    if (ran_convolution_ && !failed) continue;
    count(execution, entry.first, 1);
    add(inexact_,
        fmt::format("a convolution that {}; it counts as one call, and chooses its own algorithm",
                    failed ? "an error describes" : "was only " + name_of(execution.evidence)),
        entry.first, 1);
  }
  std::multimap<Position, LoggedOperation*> sorted;
  for (auto& [key, entry] : entries_) {
    entry.operation.first = place(entry.first);
    const auto search = mentions_.find(problem_key(entry.operation.execution.work));
    if (search != mentions_.end())
      entry.operation.search_workspace = search->second.operation.execution.workspace;
    sorted.emplace(entry.first, &entry.operation);
  }
  const auto first_of = [&](Op op) {
    return std::ranges::find(sorted, op, [](const auto& entry) { return entry.second->execution.work.op; });
  };
  if (const auto rnn = first_of(Op::rnn);
      rnn != sorted.end() && first_of(Op::gemm) != sorted.end() && cudnns_products_.empty()) {
    add(inexact_, "an RNN calls cuBLAS itself, so some of the products may repeat its work", rnn->first, 1);
  }
  for (const auto& [first, operation] : sorted) log.operations.push_back(std::move(*operation));
  log.lacks_some_calls = lacks_some_calls_;
  log.unused = in_order(unused_);
  log.inexact = in_order(inexact_);
}

}  // namespace matrix::logs
