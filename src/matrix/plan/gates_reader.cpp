#include "matrix/plan/gates_reader.hpp"

#include <chrono>
#include <sstream>

#include "check/code/allow_list.hpp"
#include "core/gpu/arch.hpp"
#include "core/text/units.hpp"

namespace matrix::plan {
namespace {

Amount parse_size(const std::string& typed) {
  return {static_cast<double>(parse_budget(typed).bytes)};
}

Amount parse_share(const std::string& typed) {
  return {parse_percent(typed), true};
}

std::string parse_day(const std::string& typed) {
  std::istringstream text(typed);
  std::chrono::year_month_day day{};
  if (typed.size() != 10 || !(text >> std::chrono::parse("%F", day)) || !day.ok())
    throw InputError("'{}' is not a day such as 2027-03-31", typed);
  return typed;
}

// Whether a key that takes a list was given `true` or `all`, or `false`, in its place.
std::optional<bool> as_switch(const YamlNode& node) {
  if (!node.is_scalar()) return std::nullopt;
  if (same_word(node.text(), "all")) return true;
  try {
    return node.boolean();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<std::vector<std::string>> read_archs(const std::optional<YamlNode>& node) {
  if (!node || as_switch(*node) == false) return std::nullopt;
  std::vector<std::string> archs;
  if (as_switch(*node)) return archs;
  for (const auto& item : node->items()) archs.push_back(item.parse(parse_arch).name());
  if (archs.empty()) node->fail("name a GPU or an architecture, or write 'all'");
  return archs;
}

Amount read_ceiling(const YamlNode& node, Gate gate) {
  switch (gate) {
    case Gate::slowdown:
      return node.parse(parse_share);
    case Gate::growth:
      return node.parse(parse_growth);
    case Gate::size_budget:
    case Gate::deflated_budget:
      return node.parse(parse_size);
    case Gate::lost_kernels:
    case Gate::newly_lost_kernels:
      return {static_cast<double>(node.integer())};
    default:
      node.fail(fmt::format("the gate '{}' has no amount", name_of(gate)));
  }
}

Acceptance read_acceptance(const YamlNode& node, const MatchReader& read_match) {
  node.allow_keys({"gate", "reason", "cell", "gpu", "case", "up_to", "until", "kernels"});
  Acceptance accepted{.gate = node.at("gate").choice<Gate>(), .reason = node.at("reason").text()};
  if (trim(accepted.reason).empty()) node.at("reason").fail("say why this is accepted");
  if (const auto cell = node.find("cell")) accepted.cell = read_match(*cell);
  if (const auto gpu = node.find("gpu")) accepted.gpu = gpu->text();
  if (const auto pattern = node.find("case")) accepted.case_pattern = pattern->text();
  if (const auto ceiling = node.find("up_to")) accepted.up_to = read_ceiling(*ceiling, accepted.gate);
  if (const auto day = node.find("until")) accepted.until = day->parse(parse_day);
  if (const auto kernels = node.find("kernels")) {
    node.allow_keys({"gate", "reason", "cell", "until", "kernels"});
    if (accepted.gate != Gate::newly_lost_kernels)
      kernels->fail("only the gate 'newly_lost_kernels' names kernels");
    const auto rules =
        kernels->parse([](const std::string& text) { return check::parse_allow_list(text, "kernels"); });
    if (rules.size() != 1) kernels->fail("give one pattern, such as 'sm_70 *' or '*legacy*'");
    accepted.kernels = rules[0].kernels;
  }
  return accepted;
}

std::vector<Axes> read_matches(const std::optional<YamlNode>& node, const MatchReader& read_match) {
  if (!node || as_switch(*node) == false) return {};
  if (as_switch(*node)) return {Axes()};
  if (node->is_scalar()) node->fail("expected 'all', or matches such as {link: static}");
  std::vector<Axes> matches;
  for (const auto& item : node->items()) matches.push_back(read_match(item));
  return matches;
}

GateSet read_set(const YamlNode& node, const MatchReader& read_match) {
  std::vector<std::string> keys = names_of<Gate>();
  std::erase(keys, name_of(Gate::packaging_errors));
  keys.insert(keys.end(),
              {"required_gpus", "cells", "against", "if_unevaluated", "if_noisy", "accept", "case_slowdown"});
  node.allow_keys(keys);
  GateSet set{.cells = read_matches(node.find("cells"), read_match),
              .lost_kernels = read_archs(node.find("lost_kernels")),
              .newly_lost_kernels = read_archs(node.find("newly_lost_kernels")),
              .required = read_matches(node.find("required"), read_match)};
  const auto limit = [&](Gate gate) -> std::optional<Amount> {
    const auto value = node.find(name_of(gate));
    return value ? std::optional(read_ceiling(*value, gate)) : std::nullopt;
  };
  set.size_budget = limit(Gate::size_budget);
  set.deflated_budget = limit(Gate::deflated_budget);
  set.growth = limit(Gate::growth);
  set.slowdown = limit(Gate::slowdown);
  if (const auto value = node.find("case_slowdown")) set.case_slowdown = value->parse(parse_share);
  if (const auto value = node.find("wrong_values")) set.wrong_values = value->boolean();
  if (const auto value = node.find("required_gpus")) set.required_gpus = value->texts();
  if (const auto value = node.find("against")) set.against = value->choice<Against>();
  if (const auto value = node.find("if_unevaluated")) set.if_unevaluated = value->choice<IfUnevaluated>();
  if (const auto value = node.find("if_noisy")) set.if_noisy = value->choice<IfUnevaluated>();
  if (const auto list = node.find("accept")) {
    for (const auto& item : list->items()) set.accept.push_back(read_acceptance(item, read_match));
  }
  if (!set.size_budget && !set.deflated_budget && !set.growth && !set.slowdown && !set.case_slowdown &&
      !set.lost_kernels && !set.newly_lost_kernels && !set.wrong_values && set.required.empty() &&
      set.required_gpus.empty()) {
    node.fail("this checks nothing; add a gate such as 'slowdown: 5%'");
  }
  return set;
}

}  // namespace

std::vector<GateSet> read_gates(const YamlNode& node, const MatchReader& read_match) {
  std::vector<GateSet> sets;
  for (const auto& item : node.items()) sets.push_back(read_set(item, read_match));
  return sets;
}

}  // namespace matrix::plan
