#include "core/formats/deflate.hpp"

#include <memory>
#include <utility>

#include <libdeflate.h>
#include <zlib.h>

#include "core/system/error.hpp"
#include "core/system/parallel.hpp"

namespace matrix::inline core {
namespace {

// libdeflate writes only whole streams. Another can follow one whose last block is no longer marked as the
// last, once an empty stored block has padded it to a whole byte. zlib tells where the blocks start.
void leave_open(std::string& packed) {
  constexpr int at_block_end = 128;
  constexpr int in_last_block = 64;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  std::vector<Bytef> unused(256 << 10);
  // In bits.
  size_t start = 0;
  size_t end = 0;
  while ((stream.data_type & at_block_end) == 0 || (stream.data_type & in_last_block) == 0) {
    stream.next_out = unused.data();
    stream.avail_out = unused.size();
    if (inflate(&stream, Z_BLOCK) != Z_OK) throw EnvironmentError("zlib cannot read what libdeflate wrote");
    if ((stream.data_type & at_block_end) != 0)
      start = std::exchange(end, 8 * stream.total_in - stream.data_type % 8);
  }
  packed[start / 8] = static_cast<char>(packed[start / 8] & ~(1 << start % 8));
  constexpr size_t header_bits = 3;
  packed.resize((end + header_bits + 7) / 8);
  packed[end / 8] = static_cast<char>(packed[end / 8] & ((1 << end % 8) - 1));
  packed.append("\0\0\xFF\xFF", 4);
}

}  // namespace

std::string deflated(std::string_view content, int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_deflate_compress_bound(compressor.get(), content.size()), '\0');
  packed.resize(libdeflate_deflate_compress(compressor.get(), content.data(), content.size(), packed.data(),
                                            packed.size()));
  return packed;
}

uint32_t crc32_of(std::string_view content) {
  return libdeflate_crc32(0, content.data(), content.size());
}

void deflate_to(const FileDescriptor& output, std::string_view content, uint64_t left_plain) {
  constexpr size_t blocks_in_memory = 32;
  uint64_t at = 0;
  do {
    std::vector<std::string_view> parts;
    while (parts.empty() || (at < content.size() && parts.size() < blocks_in_memory))
      at += parts
                .emplace_back(content.substr(
                    at, std::min(at < left_plain ? left_plain - at : UINT64_MAX, deflate_block_bytes)))
                .size();
    std::vector<std::string> blocks(parts.size());
    parallel_for(parts.size(), [&](size_t index) {
      const uint64_t offset = parts[index].data() - content.data();
      blocks[index] = deflated(parts[index], offset < left_plain ? 0 : usual_deflate_level);
      if (offset + parts[index].size() < content.size()) leave_open(blocks[index]);
    });
    for (const std::string& block : blocks) output.write_all(block);
  } while (at < content.size());
}

}  // namespace matrix::inline core
