#include "core/formats/xz_reader.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <lzma.h>

#include "core/system/error.hpp"
#include "core/system/interrupt.hpp"

namespace matrix::inline core {
namespace {

// Room for the index of four million blocks.
constexpr uint64_t max_xz_index_bytes = 64 << 20;
constexpr size_t xz_buffer_bytes = 1 << 18;

[[noreturn]] void refuse_xz() {
  throw InputError("its xz data is damaged or cut short");
}

void point_at(lzma_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const uint8_t*>(bytes.data());
  stream.avail_in = bytes.size();
}

}  // namespace

struct XzReader::State {
  lzma_stream stream = LZMA_STREAM_INIT;
  lzma_index* index = nullptr;
  // The decoder keeps a pointer to it.
  lzma_block block{};

  ~State() {
    lzma_end(&stream);
    lzma_index_end(index, nullptr);
  }
};

XzReader::XzReader(std::string_view packed)
    : packed_(packed), state_(std::make_unique<State>()), buffer_(xz_buffer_bytes, '\0') {
  lzma_stream& stream = state_->stream;
  if (lzma_file_info_decoder(&stream, &state_->index, max_xz_index_bytes, packed.size()) != LZMA_OK)
    throw std::bad_alloc();
  point_at(stream, packed);
  if (lzma_code(&stream, LZMA_RUN) != LZMA_STREAM_END) refuse_xz();
  point_at(stream, packed.substr(0, 0));
}

XzReader::~XzReader() = default;

std::string_view XzReader::read() {
  for (;;) {
    // A block that has begun is always finished, since its checksum comes last.
    if (!in_block_) {
      if (wanted_ == lzma_index_uncompressed_size(state_->index)) return {};
      open_block();
    }
    const std::string_view bytes = unpack_more();
    if (unpacked_ <= wanted_) continue;
    const uint64_t fresh = unpacked_ - std::exchange(wanted_, unpacked_);
    return bytes.substr(bytes.size() - fresh);
  }
}

uint64_t XzReader::skip(uint64_t bytes) {
  bytes = std::min(bytes, lzma_index_uncompressed_size(state_->index) - wanted_);
  wanted_ += bytes;
  return bytes;
}

uint64_t XzReader::packed_bytes_passed() const {
  return static_cast<uint64_t>(reinterpret_cast<const char*>(state_->stream.next_in) - packed_.data());
}

void XzReader::open_block() {
  lzma_index_iter place{};
  lzma_index_iter_init(&place, state_->index);
  if (lzma_index_iter_locate(&place, wanted_) != 0) refuse_xz();
  const std::string_view stored = packed_.substr(place.block.compressed_file_offset, place.block.total_size);
  const auto* const header = reinterpret_cast<const uint8_t*>(stored.data());
  std::array<lzma_filter, LZMA_FILTERS_MAX + 1> filters{};
  lzma_block& block = state_->block;
  block = {.version = 1,
           .header_size = lzma_block_header_size_decode(header[0]),
           .check = place.stream.flags->check,
           .filters = filters.data()};
  if (block.header_size > stored.size() || lzma_block_header_decode(&block, nullptr, header) != LZMA_OK)
    refuse_xz();
  // The decoder then checks the block against the index.
  block.uncompressed_size = place.block.uncompressed_size;
  const bool opened = lzma_block_compressed_size(&block, place.block.unpadded_size) == LZMA_OK &&
                      lzma_block_decoder(&state_->stream, &block) == LZMA_OK;
  lzma_filters_free(filters.data(), nullptr);
  block.filters = nullptr;
  if (!opened) refuse_xz();
  point_at(state_->stream, stored.substr(block.header_size));
  unpacked_ = place.block.uncompressed_file_offset;
  in_block_ = true;
}

std::string_view XzReader::unpack_more() {
  throw_if_interrupted();
  lzma_stream& stream = state_->stream;
  stream.next_out = reinterpret_cast<uint8_t*>(buffer_.data());
  stream.avail_out = buffer_.size();
  const lzma_ret status = lzma_code(&stream, LZMA_FINISH);
  if (status != LZMA_OK && status != LZMA_STREAM_END) refuse_xz();
  in_block_ = status == LZMA_OK;
  const size_t size = buffer_.size() - stream.avail_out;
  unpacked_ += size;
  return {buffer_.data(), size};
}

}  // namespace matrix::inline core
