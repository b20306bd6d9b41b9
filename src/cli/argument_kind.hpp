// `diff` and `compare`, like `inspect` and `report`, are easily taken for each other.
#pragma once

#include <filesystem>
#include <string>

namespace matrix::cli {

bool is_history(const std::filesystem::path& path);

// Each throws InputError, and names the command that takes such an argument.
void refuse_results(const std::filesystem::path& path, const std::string& other_command);
void refuse_package(const std::filesystem::path& path, const std::string& other_command);

}  // namespace matrix::cli
