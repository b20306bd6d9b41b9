#pragma once

#include <functional>

#include "core/formats/yaml.hpp"
#include "core/results/gates.hpp"

namespace matrix::plan {

// Reads a choice of cells such as {link: static}. A matrix's own reader can check it against the axes.
using MatchReader = std::function<Axes(const YamlNode&)>;

// The value of `gates`: one set of gates, or a list of sets.
std::vector<GateSet> read_gates(const YamlNode& node, const MatchReader& read_match);

}  // namespace matrix::plan
