#pragma once

#include <filesystem>
#include <string>

namespace matrix::inline core {

// UTF-8 with LF line ends and no BOM, from UTF-8, UTF-16 or Latin-1 with any line ends.
std::string decode_text(std::string bytes);

std::string read_text(const std::filesystem::path& file);

}  // namespace matrix::inline core
