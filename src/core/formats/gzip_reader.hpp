// Streams a gzip file that lies in memory, of any number of members, by ISA-L.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct inflate_state;  // NOLINT(readability-identifier-naming): ISA-L's.

namespace matrix::inline core {

inline bool is_gzip(std::string_view start) {
  return start.starts_with("\x1F\x8B");
}

class GzipReader {
 public:
  explicit GzipReader(std::string_view packed);
  ~GzipReader();

  // The next block, valid until the next call; empty at the end. Throws InputError for damage.
  std::string_view read();
  size_t bytes_left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  std::unique_ptr<inflate_state> state_;
  std::string block_;
};

}  // namespace matrix::inline core
