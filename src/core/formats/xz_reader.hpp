// Reads xz data by its index, so that the blocks within a skipped stretch are never unpacked. Debian's
// packages have blocks of 24 MiB, and over half of its nvidia-cuda-dev is archives that few cells link.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace matrix::inline core {

// Damage is an InputError that gives the cause, and names no file.
class XzReader {
 public:
  // `packed` must outlive it.
  explicit XzReader(std::string_view packed);
  ~XzReader();

  // Valid until the next call; empty at the end.
  std::string_view read();
  // Returns how many bytes there were to skip.
  uint64_t skip(uint64_t bytes);
  uint64_t packed_bytes_passed() const;

 private:
  struct State;

  void open_block();
  std::string_view unpack_more();

  std::string_view packed_;
  std::unique_ptr<State> state_;
  std::string buffer_;
  // In the unpacked data: what read() gives next, and how far the open block has got.
  uint64_t wanted_ = 0;
  uint64_t unpacked_ = 0;
  bool in_block_ = false;
};

}  // namespace matrix::inline core
