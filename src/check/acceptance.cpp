#include "check/acceptance.hpp"

#include "core/text/strings.hpp"

namespace matrix::check {
namespace {

// A check of code is for an architecture, which any of its models names.
bool covers_gpu(const std::string& typed, const std::string& gpu) {
  const auto arch = architecture_named(gpu);
  try {
    return typed.empty() || (arch ? parse_arch(typed).sm == arch->sm : names_gpu(typed, gpu));
  } catch (const InputError&) {
    return false;
  }
}

bool covers(const Acceptance& rule, const Check& check, const std::string& file, const std::string& gpu) {
  const auto is_file = [&](const std::string& pattern) {
    return matches_glob(pattern, file) || matches_glob("*/" + pattern, file);
  };
  const auto& amount = rule.up_to && rule.up_to->relative ? check.share : check.amount;
  return !rule.kernels && (rule.finding ? rule.finding == check.problem.kind : rule.gate == check.gate) &&
         covers_gpu(rule.gpu, gpu) && (!rule.files || std::ranges::any_of(*rule.files, is_file)) &&
         (rule.case_pattern.empty() || rule.case_pattern == check.case_name ||
          matches_glob(rule.case_pattern, check.case_name)) &&
         (!rule.up_to || (amount && *amount <= rule.up_to->value));
}

}  // namespace

void accept(Check& check, std::span<const Acceptance> rules) {
  if (check.outcome == Outcome::within || check.accepted) return;
  const auto or_one = [](const std::vector<std::string>& names) {
    return names.empty() ? std::vector{std::string()} : names;
  };
  const auto gpus =
      check.gpu.empty() ? split(check.problem.subject.value_or(""), ' ') : std::vector{check.gpu};
  std::vector<std::string> reasons;
  for (const std::string& file : or_one(check.problem.files)) {
    for (const std::string& gpu : or_one(gpus)) {
      const auto rule =
          std::ranges::find_if(rules, [&](const auto& each) { return covers(each, check, file, gpu); });
      if (rule == rules.end()) return;
      if (std::ranges::count(reasons, rule->reason) == 0) reasons.push_back(rule->reason);
    }
  }
  check.accepted = joined(reasons, "; ");
}

bool names_gpu(const std::string& typed, const std::string& gpu_name) {
  const auto words = [](const std::string& name) {
    return "-" + plain_word(replace_all(name, ":", "")) + "-";
  };
  return contains(words(gpu_name), words(typed));
}

}  // namespace matrix::check
