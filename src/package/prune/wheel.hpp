// A wheel's files on disk, and the wheel that they make.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/system/files.hpp"

namespace matrix::prune {

struct WheelMember {
  std::string name;
  // Empty for a symbolic link, which is not made on disk.
  fs::path file;
  std::string link_target;
  bool executable = false;
};

// By the wheel's path.
using UnpackedWheels = std::map<fs::path, std::vector<WheelMember>>;

bool is_wheel(const fs::path& file);

// In the wheel's order. Throws InputError for a damaged wheel, and for a name that leads out of the folder.
std::vector<WheelMember> unpack_wheel(const fs::path& wheel, const fs::path& folder);

// Makes the RECORD anew, and leaves out signatures of the old one. The same members give the same bytes.
void write_wheel(const std::vector<WheelMember>& members, const fs::path& wheel);

}  // namespace matrix::prune
