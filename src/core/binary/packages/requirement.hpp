// A line of Requires-Dist, as PEP 508 writes it.
#pragma once

#include <string>
#include <vector>

namespace matrix::binary {

struct Requirement {
  // As PEP 503 compares it.
  std::string name;
  std::vector<std::string> extras;
  // ">=2,<3"; empty for any version.
  std::string versions;
  // What follows the semicolon.
  std::string marker;

  // On this system ("linux" or "win32") and processor ("x86-64"), with this extra or none. What the marker
  // says of Python's version is taken to hold.
  bool applies(const std::string& system, const std::string& machine, const std::string& extra = "") const;
  // The extras that its marker names.
  std::vector<std::string> marker_extras() const;
  bool allows(const std::string& version) const;
};

Requirement parse_requirement(std::string_view text);
// The name at the start of a requirement, as PEP 503 compares it.
std::string distribution_name(std::string_view text);

}  // namespace matrix::binary
