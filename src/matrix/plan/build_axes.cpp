#include "matrix/plan/build_axes.hpp"

#include <set>

#include <fmt/ranges.h>

#include "core/gpu/nvidia_libraries.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::plan {
namespace {

enum class Visibility { by_default, hidden };
constexpr auto enum_names(Visibility /*unused*/) {
  return std::array{"default", "hidden"};
}

enum class PruneCompress { none, zstd };
constexpr auto enum_names(PruneCompress /*unused*/) {
  return std::array{"none", "zstd"};
}

std::string uniform_gpus(const std::string& typed) {
  if (same_word(typed, "all")) return "all";
  std::set<int> sms;
  for (const Arch gpu : parse_archs({typed})) sms.insert(gpu.sm);
  if (sms.empty()) throw InputError("expected all, or GPUs such as A100;H100");
  return fmt::to_string(fmt::join(sms, ";"));
}

std::string uniform_architectures(const std::string& typed) {
  if (is_whole_set(typed)) return plain_word(typed);
  std::vector<std::string> words;
  for (const CodeTarget& target : code_targets(typed)) {
    words.push_back(replace_all(target.arch.name(), "sm_", "") + (!target.ptx     ? "-real"
                                                                  : !target.cubin ? "-virtual"
                                                                                  : ""));
  }
  if (words.empty()) throw InputError("name at least one architecture, as in 80-real;90");
  return fmt::to_string(fmt::join(words, ";"));
}

std::string uniform_switch(const std::string& typed) {
  for (const char* word : {"on", "true", "yes", "1"}) {
    if (same_word(word, typed)) return "on";
  }
  for (const char* word : {"off", "false", "no", "0"}) {
    if (same_word(word, typed)) return "off";
  }
  throw InputError("expected on or off, found '{}'", typed);
}

std::string uniform_link_order(const std::string& typed) {
  std::vector<std::string> orders = linkable_libraries();
  for (auto& order : orders) order += "-first";
  if (std::ranges::count(orders, plain_word(typed)) == 0)
    throw InputError("unknown value '{}'; {}", typed, spelling_hint(typed, orders));
  return plain_word(typed);
}

}  // namespace

std::string first_to_link(const std::string& link_order) {
  return link_order.substr(0, link_order.rfind('-'));
}

std::string build_axis_value(const std::string& axis, const std::string& typed) {
  if (axis == "architectures") return uniform_architectures(typed);
  if (axis == "compress-mode") return name_of(parse_enum<CompressMode>(typed));
  if (axis == "gc-sections") return uniform_switch(typed);
  if (axis == "link-order") return uniform_link_order(typed);
  if (axis == "prune-for") return uniform_gpus(typed);
  if (axis == "prune-compress") return name_of(parse_enum<PruneCompress>(typed));
  if (axis == "visibility") return name_of(parse_enum<Visibility>(typed));
  return typed;
}

}  // namespace matrix::plan
