#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/formats/yaml.hpp"
#include "core/suite/suite.hpp"

namespace matrix::inline core {

// The keys that hold for an entry of `cases`: its own, over those of its groups, over the suite's `defaults`.
using Settings = std::map<std::string, YamlNode>;

// Every key that describes a case, and so may be inherited.
std::vector<std::string> case_keys();

// The pass of a case that names none.
Pass usual_pass(Op op);

// The keys of a suite file, and of one of its relations.
std::vector<std::string> suite_keys();
std::vector<std::string> relation_keys();

// One case for each combination of the entry's lists, named after `name` and the values that vary.
std::vector<Case> read_cases(const YamlNode& entry, const std::string& name, const Settings& settings);

}  // namespace matrix::inline core
