#include "package/limits/package_limits.hpp"

#include <algorithm>

#include "check/acceptance.hpp"
#include "check/code/allow_list.hpp"
#include "core/binary/device/drivers.hpp"
#include "core/results/finding_kinds.hpp"
#include "core/system/files.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"
#include "package/limits/toml.hpp"

namespace matrix::package {
namespace {

std::string parse_finding_kind(const std::string& typed) {
  std::vector<std::string> kinds;
  for (const FindingKind& each : finding_kinds()) {
    if (each.acceptable) kinds.push_back(each.kind);
  }
  if (std::ranges::count(kinds, plain_word(typed)) == 0)
    throw InputError("'{}' is no finding that can be accepted; {}", typed, spelling_hint(typed, kinds));
  return plain_word(typed);
}

std::vector<Arch> read_gpu_list(const std::optional<YamlNode>& node) {
  std::vector<Arch> gpus;
  for (const auto& item : node ? node->items() : std::vector<YamlNode>()) {
    item.parse([&](const std::string& typed) {
      const std::vector<Arch> named = parse_archs({typed});
      if (named.empty()) throw InputError("expected an architecture or a GPU's name");
      for (const Arch gpu : named) add_gpu(gpu, gpus);
      std::ranges::for_each(split_gpu_list(typed), prefer_gpu_name);
    });
  }
  return gpus;
}

void read_accept_rule(const YamlNode& node, const std::string& file_name, check::Limits& limits) {
  node.allow_keys({"finding", "file", "gpu", "kernels", "reason"});
  const std::string reason = node.at("reason").text();
  if (trim(reason).empty()) node.at("reason").fail("say why this is accepted");
  if (const auto kernels = node.find("kernels")) {
    node.allow_keys({"kernels", "reason"});
    for (const auto& line : kernels->items()) {
      for (Acceptance& rule :
           line.parse([](const std::string& text) { return check::parse_allow_list(text, "kernels"); })) {
        rule.reason = fmt::format("{}: {}", file_name, line.text());
        limits.accept.push_back(std::move(rule));
      }
    }
    return;
  }
  Acceptance rule{.reason = reason, .finding = node.at("finding").parse(parse_finding_kind)};
  if (const auto files = node.find("file"); files && !files->texts().empty()) rule.files = files->texts();
  const std::vector<Arch> gpus = read_gpu_list(node.find("gpu"));
  if (gpus.empty()) limits.accept.push_back(rule);
  for (const Arch gpu : gpus) limits.accept.emplace_back(rule).gpu = gpu.name();
}

}  // namespace

void add_gpu(Arch gpu, std::vector<Arch>& gpus) {
  if (std::ranges::count(gpus, Arch{gpu.sm}) == 0) gpus.push_back({gpu.sm});
}

std::optional<check::Limits> read_package_limits(const fs::path& file) {
  const auto root =
      lower(file.extension().string()) == ".toml" ? read_toml_table(file, "tool.matrix") : read_yaml(file);
  if (!root) return std::nullopt;
  root->allow_keys({"gpus", "driver", "size_budget", "growth", "accept"});
  check::Limits limits{.gpus = read_gpu_list(root->find("gpus"))};
  if (const auto value = root->find("driver")) limits.driver = value->parse(binary::parse_driver);
  if (const auto value = root->find("size_budget"))
    limits.size_budget = value->parse(parse_typed_budget).bytes;
  if (const auto value = root->find("growth")) limits.growth = value->parse(parse_growth);
  if (const auto rules = root->find("accept")) {
    for (const auto& rule : rules->items()) read_accept_rule(rule, file, limits);
  }
  return limits;
}

std::vector<AcceptedFinding> take_accepted(std::vector<Problem>& findings,
                                           const std::vector<Acceptance>& rules) {
  std::vector<AcceptedFinding> accepted;
  std::erase_if(findings, [&](const Problem& finding) {
    check::Check check{.outcome = check::Outcome::over, .problem = finding};
    check::accept(check, rules);
    if (check.accepted) accepted.push_back({finding, *check.accepted});
    return check.accepted.has_value();
  });
  return accepted;
}

}  // namespace matrix::package
