#include "core/binary/device/unpacker.hpp"

#include <algorithm>
#include <cstdlib>

#include <lz4.h>
#include <sys/mman.h>
// For the name of a parameter; every function used is in the shared library's stable interface.
#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#include <zstd_errors.h>

#include "core/text/units.hpp"

namespace matrix::binary {
namespace {

[[noreturn]] void refuse_data(const FatbinEntry& entry) {
  throw InputError("corrupt: its {} data does not unpack",
                   entry.compression == Compression::lz4 ? "LZ4" : "zstd");
}

void check_claimed_size(const FatbinEntry& entry) {
  // Neither format can do better, so a claim beyond this is damage and need not be allocated.
  const uint64_t best_ratio = entry.compression == Compression::lz4 ? 255 : 32'768;
  if (entry.unpacked_bytes == 0 || entry.unpacked_bytes / best_ratio > entry.payload.size()) {
    throw InputError("corrupt: {} bytes claim to unpack to {}", entry.payload.size(), entry.unpacked_bytes);
  }
  if (const uint64_t size = std::max(entry.unpacked_bytes, entry.payload.size()); size > max_image_bytes) {
    throw InputError("it takes {}, more than the limit of {}", format_bytes(size),
                     format_bytes(max_image_bytes));
  }
}

}  // namespace

void EntryUnpacker::Free::operator()(char* buffer) const {
  std::free(buffer);
}

void EntryUnpacker::Free::operator()(ZSTD_DCtx_s* context) const {
  ZSTD_freeDCtx(context);
}

void EntryUnpacker::open(const FatbinEntry& entry) {
  entry_ = &entry;
  cut_ = 0;
  consumed_ = 0;
  unpacked_ = 0;
  if (entry.compression == Compression::none) return;
  check_claimed_size(entry);
  reserve(entry.unpacked_bytes);
  if (entry.compression != Compression::zstd) return;
  if (zstd_) return;
  zstd_.reset(ZSTD_createDCtx());
  if (!zstd_) throw std::bad_alloc();
  // With no window of its own to allocate, zstd can take frames of any window size.
  if (ZSTD_isError(ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_stableOutBuffer, 1)) != 0)
    throw EnvironmentError("libzstd {} cannot unpack in place", ZSTD_versionString());
  ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
}

// Only the pages that get written take memory.
void EntryUnpacker::reserve(size_t bytes) {
  if (bytes <= capacity_) return;
  constexpr size_t huge_page = 2 << 20;
  const bool huge = bytes >= huge_page;
  buffer_.reset();
  capacity_ = 0;
  void* buffer = nullptr;
  if (::posix_memalign(&buffer, huge ? huge_page : sizeof(void*), bytes) != 0) throw std::bad_alloc();
  // One fault in place of 512. A kernel that has no huge pages refuses, which does no harm.
  if (huge) ::madvise(buffer, bytes, MADV_HUGEPAGE);
  buffer_.reset(static_cast<char*>(buffer));
  capacity_ = bytes;
}

Bytes EntryUnpacker::first(size_t bytes) {
  if (entry_->part) return whole();
  if (entry_->compression == Compression::none) return entry_->payload;
  const size_t size = entry_->unpacked_bytes;
  if (bytes > unpacked_ && unpacked_ < size) {
    if (entry_->compression == Compression::lz4) {
      // LZ4 starts over each time, so it takes long strides.
      unpack_lz4(std::min(size, std::max({bytes, 2 * unpacked_, size / 16})));
    } else if (consumed_ > 0 || !cut_zstd_short(bytes)) {
      stream_zstd(std::min(size, bytes));
    }
  }
  return {buffer_.get(), unpacked_};
}

void EntryUnpacker::unpack_lz4(size_t bytes) {
  const int wanted = static_cast<int>(bytes);
  const int unpacked = LZ4_decompress_safe_partial(entry_->payload.data(), buffer_.get(),
                                                   static_cast<int>(entry_->payload.size()), wanted, wanted);
  if (unpacked != wanted) refuse_data(*entry_);
  unpacked_ = bytes;
}

// zstd's streams unpack whole blocks of 128 KiB, where most cubins have their symbols in the first few. Given
// too little room, zstd fills it in order and gives up at the first copy that does not fit; the zeros that
// are left show where. It does not promise that, so symbols_at_start() checks what it reads.
bool EntryUnpacker::cut_zstd_short(size_t bytes) {
  // With more room, zstd may park literals in it.
  constexpr size_t most_room = 64 << 10;
  // Its copies may write 32 bytes past their end.
  constexpr size_t overrun = 64;
  const size_t size = entry_->unpacked_bytes;
  while (unpacked_ < bytes) {
    cut_ = std::max({2 * cut_, bytes + 2048, std::min(size / 6, most_room / 2), size_t{6144}});
    if (cut_ > std::min(size / 2, most_room)) return false;
    std::fill_n(buffer_.get(), cut_, '\0');
    const size_t status =
        ZSTD_decompressDCtx(zstd_.get(), buffer_.get(), cut_, entry_->payload.data(), entry_->payload.size());
    if (ZSTD_getErrorCode(status) != ZSTD_error_dstSize_tooSmall) return false;
    unpacked_ = std::max(Bytes(buffer_.get(), cut_).find_last_not_of('\0') + 1, overrun) - overrun;
  }
  return true;
}

// zstd writes straight into the buffer, so it stops only when its input does: it gets one block at a time.
void EntryUnpacker::stream_zstd(size_t bytes) {
  const Bytes packed = entry_->payload;
  if (consumed_ == 0) {
    ZSTD_DCtx_reset(zstd_.get(), ZSTD_reset_session_only);
    unpacked_ = wanted_input_ = 0;
  }
  ZSTD_outBuffer output{buffer_.get(), entry_->unpacked_bytes, unpacked_};
  // The frame's end comes after its last byte, and may hold a checksum.
  while (output.pos < bytes || (output.pos == output.size && consumed_ < packed.size())) {
    const Bytes given = packed.substr(0, consumed_ + std::max<size_t>(wanted_input_, 1));
    ZSTD_inBuffer input{given.data(), given.size(), consumed_};
    wanted_input_ = ZSTD_decompressStream(zstd_.get(), &output, &input);
    if (ZSTD_isError(wanted_input_) != 0 || input.pos == consumed_) refuse_data(*entry_);
    consumed_ = input.pos;
  }
  if (consumed_ == packed.size() && wanted_input_ != 0) refuse_data(*entry_);
  unpacked_ = output.pos;
}

Bytes EntryUnpacker::more() {
  constexpr size_t step = 64 << 10;
  if (entry_->part) return whole();
  if (entry_->compression != Compression::zstd) return unpacked_ == 0 ? whole() : first(0);
  stream_zstd(std::min<size_t>(unpacked_ + step, entry_->unpacked_bytes));
  return {buffer_.get(), unpacked_};
}

Bytes EntryUnpacker::whole() {
  if (!entry_->part) return all_of_payload();
  const Bytes all = unpacked_ > 0 ? Bytes(buffer_.get(), unpacked_) : all_of_payload();
  return slice(all, entry_->part->first, entry_->part->second, "an image");
}

Bytes EntryUnpacker::all_of_payload() {
  const Bytes packed = entry_->payload;
  if (entry_->compression == Compression::none) return packed;
  const size_t size = entry_->unpacked_bytes;
  const size_t unpacked =
      entry_->compression == Compression::lz4
          ? static_cast<size_t>(LZ4_decompress_safe(packed.data(), buffer_.get(),
                                                    static_cast<int>(packed.size()), static_cast<int>(size)))
          : ZSTD_decompressDCtx(zstd_.get(), buffer_.get(), size, packed.data(), packed.size());
  if (unpacked != size) refuse_data(*entry_);
  unpacked_ = size;
  return {buffer_.get(), size};
}

}  // namespace matrix::binary
