#pragma once

#include <filesystem>
#include <string>

namespace matrix::inline core {

// UTF-8 with LF line ends and no byte-order mark. The bytes are UTF-8, or UTF-16 if such a mark says so; any
// that are not get an InputError that names `origin` and the line.
std::string decode_text(std::string bytes, std::string_view origin);

std::string read_text(const std::filesystem::path& file);

}  // namespace matrix::inline core
