// A matrix's `program` key: the user's own command, which each cell runs in place of the payload.
#pragma once

#include "core/formats/yaml.hpp"
#include "core/gpu/nvidia_libraries.hpp"
#include "core/results/built_cell.hpp"
#include "core/results/cell_selector.hpp"

namespace matrix::plan {

// The axis that leaves out parts of a program's libraries: "none", "heuristic" or "heuristic+adv".
inline constexpr const char* drop_axis = "drop";

// What the command line adds to a matrix, or says in its place.
struct TypedMatrix {
  // Each is NAME=V1,V2.
  std::vector<std::string> axes;
  std::vector<std::string> command;
  std::vector<std::string> requirements;
  Window window;
};

// Its folder is `base`.
Program read_program(const std::optional<YamlNode>& node, const TypedMatrix& typed,
                     const std::filesystem::path& base);

// The library whose own version an axis of a program picks. Null for `cuda`, `cudnn` and any other axis.
const NvidiaLibrary* library_of_axis(const std::string& axis);

std::string parse_requirement(const std::string& typed);
// With the cell's value for each $AXIS or ${AXIS}. Throws InputError for a name that is no axis.
std::string with_axis_values(const std::string& requirement, const Axes& axes);

}  // namespace matrix::plan
