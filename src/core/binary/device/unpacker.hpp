#pragma once

#include <memory>

#include "core/binary/device/fatbin.hpp"

struct ZSTD_DCtx_s;

namespace matrix::binary {

// cuBLAS 11.8's largest has 75 MB.
inline constexpr uint64_t max_image_bytes = 1'000'000'000;

// Unpacks one entry after another, each as far as it is asked to. It keeps its buffer, since fresh pages cost
// more than decompressing into them. What it returns is valid until the next open().
class EntryUnpacker {
 public:
  // `entry` must outlive its reading.
  void open(const FatbinEntry& entry);
  // At least so many bytes from the start, or all that there are.
  Bytes first(size_t bytes);
  // From the start, and a little further each time, so that what is new is still in the processor's cache.
  Bytes more();
  Bytes whole();

 private:
  struct Free {
    void operator()(char* buffer) const;
    void operator()(ZSTD_DCtx_s* context) const;
  };

  Bytes all_of_payload();
  void reserve(size_t bytes);
  void unpack_lz4(size_t bytes);
  bool cut_zstd_short(size_t bytes);
  void stream_zstd(size_t bytes);

  const FatbinEntry* entry_ = nullptr;
  // The room that cut_zstd_short() last gave.
  size_t cut_ = 0;
  size_t consumed_ = 0;
  size_t wanted_input_ = 0;
  size_t unpacked_ = 0;
  std::unique_ptr<char, Free> buffer_;
  size_t capacity_ = 0;
  std::unique_ptr<ZSTD_DCtx_s, Free> zstd_;
};

}  // namespace matrix::binary
