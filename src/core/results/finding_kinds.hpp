// What each kind of finding means, from data/findings.yaml. Field names are JSON keys.
#pragma once

#include <string>
#include <vector>

namespace matrix::inline core {

struct FindingKind {
  std::string kind;
  std::string group;
  std::string meaning;
  std::string example;
  std::string fix;
  // Whether a package's limits may accept it.
  bool acceptable = false;
};

const std::vector<FindingKind>& finding_kinds();

}  // namespace matrix::inline core
