#pragma once

#include <filesystem>
#include <string>

namespace matrix::inline core {

// A file or folder that ships with matrix, in share/matrix beside its bin folder (cmake/Assets.cmake).
std::filesystem::path asset(const std::filesystem::path& name);

std::filesystem::path matrix_path();
std::string matrix_version();

}  // namespace matrix::inline core
