#pragma once

#include <filesystem>

namespace matrix::inline core {

// As std::filesystem::remove_all, but also where a build left folders that may not be written or read.
void remove_tree(const std::filesystem::path& path, std::error_code& error);
void remove_tree(const std::filesystem::path& path);

}  // namespace matrix::inline core
