// The forms in which a build takes up a minimal link.
#pragma once

#include <filesystem>
#include <vector>

#include "link/minimal/minimal.hpp"

namespace matrix::link {

// One argument as a response file holds it, and one as a CMake file does.
std::string response_line(std::string_view word);
std::string cmake_text(std::string_view text);

// Extracts the members into FOLDER/objects, and writes FOLDER/minimal.rsp, which it returns. That holds only
// paths, so that a compiler driver and a linker can both read it.
std::filesystem::path write_response_file(const std::vector<ChosenMember>& members,
                                          const std::vector<std::filesystem::path>& archives,
                                          const std::filesystem::path& folder);

// Writes FOLDER/minimal.cmake, which defines matrix_link_minimal(), and returns it.
std::filesystem::path write_cmake_file(const std::vector<ChosenMember>& members,
                                       const std::vector<std::filesystem::path>& archives,
                                       const std::filesystem::path& folder);

}  // namespace matrix::link
