#include "core/formats/gzip_reader.hpp"

#include <algorithm>

#include <isa-l/igzip_lib.h>

#include "core/system/error.hpp"
#include "core/system/interrupt.hpp"

namespace matrix::inline core {

GzipReader::GzipReader(std::string_view packed)
    : rest_(packed), state_(std::make_unique<inflate_state>()), block_(1 << 20, '\0') {
  isal_inflate_init(state_.get());
  state_->crc_flag = ISAL_GZIP;
}

GzipReader::~GzipReader() = default;

std::string_view GzipReader::read() {
  constexpr size_t most_at_once = 1 << 30;
  while (true) {
    throw_if_interrupted();
    if (state_->block_state == ISAL_BLOCK_FINISH) {
      // Like gzip, it ignores what follows the last member.
      if (!is_gzip(rest_)) return {};
      isal_inflate_reset(state_.get());
      state_->crc_flag = ISAL_GZIP;
    }
    const auto offered = static_cast<uint32_t>(std::min(rest_.size(), most_at_once));
    state_->next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(rest_.data()));
    state_->avail_in = offered;
    state_->next_out = reinterpret_cast<uint8_t*>(block_.data());
    state_->avail_out = block_.size();
    if (isal_inflate(state_.get()) != ISAL_DECOMP_OK) throw InputError("its gzip stream is damaged");
    rest_.remove_prefix(offered - state_->avail_in);
    if (state_->avail_out < block_.size()) return {block_.data(), block_.size() - state_->avail_out};
    if (state_->block_state != ISAL_BLOCK_FINISH && offered == state_->avail_in)
      throw InputError("its gzip stream is cut short");
  }
}

}  // namespace matrix::inline core
