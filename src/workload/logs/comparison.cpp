#include "workload/logs/comparison.hpp"

#include <algorithm>
#include <deque>
#include <map>

#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"
#include "workload/logs/imported_suite.hpp"

namespace matrix::logs {
namespace {

enum class Likeness { same_call, same_problem, same_sizes, other_batch, other_size };

using MatchKey = std::pair<std::vector<int64_t>, std::string>;

MatchKey match_key(const Case& work, Likeness likeness) {
  if (likeness <= Likeness::same_problem) {
    return {problem_key(work), likeness == Likeness::same_call ? case_key(work, "") : ""};
  }
  std::string sizes;
  if (likeness <= Likeness::other_batch) sizes += factor_value(work, Factor::size);
  if (likeness <= Likeness::same_sizes) sizes += " " + factor_value(work, Factor::batch);
  return {pairing_key(work), sizes};
}

std::string workspace_text(const LoggedOperation& operation) {
  const std::optional<uint64_t> passed = operation.execution.workspace;
  if (!passed) return "not logged";
  const std::optional<uint64_t> cap = workspace_cap(operation);
  std::string text = format_count(*passed) + " B";
  if (cap) text += cap == passed ? ", a cap" : fmt::format(", capped at {} B", format_count(*cap));
  return text;
}

std::string logged_value(const LoggedOperation& operation, Factor factor) {
  const Execution& execution = operation.execution;
  if (factor == Factor::workspace) return workspace_text(operation);
  if (factor == Factor::fusion && !execution.fused_with.empty()) return execution.fused_with;
  return factor_value(execution.work, factor);
}

std::vector<Difference> differences_of(const LoggedOperation& first, const LoggedOperation& second) {
  std::vector<Difference> differences;
  for (size_t i = 0; i < enum_names(Factor{}).size(); ++i) {
    const auto factor = static_cast<Factor>(i);
    Difference difference{factor, logged_value(first, factor), logged_value(second, factor)};
    if (difference.first != difference.second) differences.push_back(std::move(difference));
  }
  return differences;
}

// The operation's settings without its algorithm. If a cap on the workspace forced a slow algorithm, then
// changing the cap alone shows that, while pinning the algorithm would hide it.
Case free_to_choose(const LoggedOperation& operation) {
  Case work = case_as_logged(operation);
  if (work.op == Op::conv) choose_afresh(work, Search::exhaustive, workspace_cap(operation));
  work.rnn.algorithm = 0;
  return work;
}

void add_pair(Suite& suite, const OperationPair& pair, const std::string& name) {
  const double work_to_match =
      static_cast<double>(pair.first.calls) * amount_of_work(pair.first.execution.work);
  const auto add = [&](Case work, const std::string& case_name) {
    work.name = case_name;
    work.weight = work_to_match / amount_of_work(work);
    suite.cases.push_back(std::move(work));
  };
  const std::array sides{&pair.first, &pair.second};
  for (size_t side = 0; side < sides.size(); ++side) {
    const std::string own_name = name + "/" + side_names.at(side);
    const Case own = free_to_choose(*sides.at(side));
    const Case other = free_to_choose(*sides.at(1 - side));
    add(case_as_logged(*sides.at(side)), own_name);
    add(own, own_name + free_suffix);
    for (const Factor factor : settings) {
      Case changed = with_factor(own, other, factor);
      if (changed == own || factor_value(changed, factor) == factor_value(own, factor)) continue;
      changed.report = fmt::format("{} in the {} log", factor_value(other, factor), side_names.at(1 - side));
      add(changed, own_name + "+" + name_of(factor));
      suite.relations.push_back({suite.cases.back().name,
                                 notable_ratio * amount_of_work(changed) / amount_of_work(own),
                                 own_name + free_suffix,
                                 fmt::format("{} loses no speed with the other log's {} ({})", own_name,
                                             factor_title(factor), factor_value(other, factor))});
    }
  }
}

}  // namespace

LogComparison compare_logs(const ImportedLog& first, const ImportedLog& second) {
  std::vector<std::optional<size_t>> partners(first.operations.size());
  std::vector<bool> taken(second.operations.size());
  for (const Likeness likeness : {Likeness::same_call, Likeness::same_problem, Likeness::same_sizes,
                                  Likeness::other_batch, Likeness::other_size}) {
    std::map<MatchKey, std::deque<size_t>> waiting;
    for (size_t i = 0; i < taken.size(); ++i) {
      if (!taken[i]) waiting[match_key(second.operations[i].execution.work, likeness)].push_back(i);
    }
    for (size_t i = 0; i < partners.size(); ++i) {
      if (partners[i]) continue;
      const auto found = waiting.find(match_key(first.operations[i].execution.work, likeness));
      if (found == waiting.end() || found->second.empty()) continue;
      partners[i] = found->second.front();
      taken[found->second.front()] = true;
      found->second.pop_front();
    }
  }
  LogComparison comparison;
  for (size_t i = 0; i < partners.size(); ++i) {
    const LoggedOperation& own = first.operations[i];
    if (!partners[i]) {
      comparison.only_first.push_back(own);
      continue;
    }
    const LoggedOperation& other = second.operations[*partners[i]];
    comparison.pairs.push_back({own, other, differences_of(own, other)});
  }
  for (size_t i = 0; i < taken.size(); ++i) {
    if (!taken[i]) comparison.only_second.push_back(second.operations[i]);
  }
  return comparison;
}

Suite factor_suite(const LogComparison& comparison) {
  Suite suite{.name = "factors",
              .description =
                  "Two logs, one difference at a time. A case runs as logged; with +search, it picks "
                  "its fastest algorithm; with +FACTOR, it also takes that from the other log."};
  CaseNamer namer;
  for (const OperationPair& pair : comparison.pairs) {
    if (!pair.differences.empty()) add_pair(suite, pair, namer.name(pair.first.execution.work));
  }
  return suite;
}

}  // namespace matrix::logs
