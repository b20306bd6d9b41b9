#include "core/formats/deflate.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <memory>
#include <numbers>
#include <numeric>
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

std::string compressed_by(decltype(&libdeflate_deflate_compress) compress, std::string_view content,
                          int level) {
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(compressor.get(), content.size()), '\0');
  packed.resize(compress(compressor.get(), content.data(), content.size(), packed.data(), packed.size()));
  return packed;
}

// By the spread of a sample of its bytes. Much GPU code is compressed already.
bool looks_compressed(std::string_view content) {
  constexpr size_t step = 7;
  constexpr double least_bits = 7.9;
  std::array<double, 256> counts{};
  for (size_t at = 0; at < content.size(); at += step) ++counts[static_cast<unsigned char>(content[at])];
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  double bits = 0;
  for (const double count : counts) bits -= count > 0 ? count / total * std::log2(count / total) : 0;
  return bits > least_bits;
}

}  // namespace

std::string deflated(std::string_view content, int level) {
  return compressed_by(libdeflate_deflate_compress, content, level);
}

std::string gzipped(std::string_view content) {
  return compressed_by(libdeflate_gzip_compress, content,
                       looks_compressed(content) ? 1 : usual_deflate_level);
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

uint64_t estimate_deflated(const std::vector<std::string_view>& pieces) {
  constexpr uint64_t least_windows = 4;
  constexpr uint64_t one_in = 24;
  const JoinedBytes all(pieces);
  const uint64_t window = std::clamp<uint64_t>(all.size() / 256, 64 << 10, 256 << 10);
  std::string whole;
  if (all.size() <= least_windows * window)
    return all.size() == 0 ? 0 : deflated(all.read(0, all.size(), whole)).size();
  const uint64_t count = std::max(least_windows, all.size() / one_in / window);
  const uint64_t step = all.size() / count;
  std::atomic<uint64_t> sum = 0;
  parallel_for(count, [&](size_t index) {
    // Each lies elsewhere in its stretch, so that a layout which repeats does not fool the sample.
    const double place = std::fmod(0.5 + static_cast<double>(index) * std::numbers::phi, 1);
    std::string room;
    sum += deflated(all.read(index * step + static_cast<uint64_t>(place * static_cast<double>(step - window)),
                             window, room))
               .size();
  });
  return static_cast<uint64_t>(static_cast<double>(sum) / static_cast<double>(count * window) *
                               static_cast<double>(all.size()));
}

JoinedBytes::JoinedBytes(std::vector<std::string_view> pieces) : pieces_(std::move(pieces)) {
  for (const std::string_view piece : pieces_) ends_.push_back(size() + piece.size());
}

std::string_view JoinedBytes::read(uint64_t offset, uint64_t bytes, std::string& room) const {
  room.clear();
  for (size_t index = std::ranges::upper_bound(ends_, offset) - ends_.begin();
       index < ends_.size() && room.size() < bytes; ++index) {
    const std::string_view piece = pieces_[index];
    const std::string_view part =
        piece.substr(offset + room.size() - (ends_[index] - piece.size()), bytes - room.size());
    if (part.size() == bytes) return part;
    room += part;
  }
  return room;
}

}  // namespace matrix::inline core
