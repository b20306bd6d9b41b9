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
// One member of a gzip file, which may have any number of them.
std::string gzipped(std::string_view content);
uint32_t crc32_of(std::string_view content);

// Uses all cores, and gives the same bytes on any number of them. The first `left_plain` bytes are stored as
// they are.
void deflate_to(const FileDescriptor& output, std::string_view content, uint64_t left_plain = 0);

// The deflated size of the pieces together, from about 4% of them. For tens of megabytes and more, it is
// within a few per cent.
uint64_t estimate_deflated(const std::vector<std::string_view>& pieces);

// Bytes in pieces, to be read at any offset.
class JoinedBytes {
 public:
  explicit JoinedBytes(std::vector<std::string_view> pieces);

  uint64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  // At most `bytes`. `room` holds them if they lie in several pieces.
  std::string_view read(uint64_t offset, uint64_t bytes, std::string& room) const;

 private:
  std::vector<std::string_view> pieces_;
  std::vector<uint64_t> ends_;
};

}  // namespace matrix::inline core
