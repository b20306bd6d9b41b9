// Where the registries are. No host is named here: each address comes from the settings of the registry's own
// client, with the credentials that those hold. Each function throws Unavailable if it finds none.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/system/process.hpp"
#include "matrix/provision/http.hpp"

namespace matrix::provision {

inline constexpr const char* apt_variable = "MATRIX_APT_MIRROR";

struct DebianMirrors {
  // Each release comes from the first that has it.
  std::vector<Address> live;
  // Where a release goes once its support has ended.
  std::optional<Address> archive;
};
DebianMirrors debian_mirrors();
// The first of those, or nothing.
std::optional<std::string> debian_mirror();

// pip's index, then its extra ones.
std::vector<Address> pip_indexes();

// uv does not read pip's settings, so this adds them to its command, where uv has none of its own.
void add_pip_settings(Command& uv);

struct CondaForge {
  std::vector<Address> channels;
  // Whether each has everything. Otherwise they make up the channel together.
  bool are_mirrors = true;
};
CondaForge conda_forge();

}  // namespace matrix::provision
