// Whether this machine can run a matrix, and how to fix what is in the way.
#pragma once

#include "matrix/provision/catalog.hpp"

namespace matrix::pipeline {

// `limited`: runs work, but with less.
enum class Health { ok, limited, broken };
constexpr auto enum_names(Health /*unused*/) {
  return std::array{"ok", "limited", "broken"};
}

struct Check {
  std::string name;
  Health status = Health::ok;
  std::string found;
  std::string remedy;
};

std::vector<Check> check_machine(const provision::NetworkOptions& network);

}  // namespace matrix::pipeline
