#include "core/results/finding_kinds.hpp"

#include "core/formats/yaml.hpp"
#include "core/system/assets.hpp"

namespace matrix::inline core {

const std::vector<FindingKind>& finding_kinds() {
  static const std::vector<FindingKind> kinds = [] {
    std::vector<FindingKind> all;
    const YamlNode groups = read_yaml(asset("data/findings.yaml"));
    for (const auto& [group, members] : groups.fields()) {
      for (const auto& [kind, entry] : members.fields()) {
        all.push_back({kind.text(), group.text(), entry.at("meaning").text(), entry.at("example").text(),
                       entry.at("fix").text(), entry.find("acceptable") && entry.at("acceptable").boolean()});
      }
    }
    return all;
  }();
  return kinds;
}

}  // namespace matrix::inline core
