// Raw deflate, as a zip file holds it. libdeflate's level 6 gives the size of zlib's in a third of the time.
#pragma once

#include <string>
#include <string_view>

#include "core/system/files.hpp"

namespace matrix::inline core {

inline constexpr int usual_deflate_level = 6;
// Deflate looks back only 32 kB, so starting afresh this often costs next to nothing.
inline constexpr size_t deflate_block_bytes = 4 << 20;

std::string deflated(std::string_view content, int level = usual_deflate_level);
uint32_t crc32_of(std::string_view content);

// Uses all cores, and gives the same bytes on any number of them. The first `left_plain` bytes are stored as
// they are.
void deflate_to(const FileDescriptor& output, std::string_view content, uint64_t left_plain = 0);

}  // namespace matrix::inline core
