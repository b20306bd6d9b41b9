// The one way into a file's bytes. Every offset and size in a binary is untrusted, so each read is checked,
// and throws InputError. Whoever knows the file's name adds it, with naming_errors().
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/system/error.hpp"

namespace matrix::binary {

static_assert(std::endian::native == std::endian::little, "records are read by copying them");

using Bytes = std::string_view;

[[noreturn]] void refuse_range(std::string_view what, uint64_t offset, uint64_t size, uint64_t available);

inline bool holds_range(Bytes bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

// `what` names the range in the error: "the section table".
inline Bytes slice(Bytes bytes, uint64_t offset, uint64_t size, std::string_view what) {
  if (!holds_range(bytes, offset, size)) refuse_range(what, offset, size, bytes.size());
  return {bytes.data() + offset, size};
}

template <typename Record>
Record load(Bytes bytes, uint64_t offset, std::string_view what) {
  Record record;
  const Bytes source = slice(bytes, offset, sizeof record, what);
  std::memcpy(&record, source.data(), source.size());
  return record;
}

// The NUL-terminated text at `offset` in a string table.
std::string_view string_at(Bytes table, uint64_t offset);

// As Bytes::find, but several times faster over hundreds of megabytes. `needle` has at least two bytes.
size_t find_bytes(Bytes bytes, Bytes needle, size_t from = 0);

// The first place of any of these, which have four bytes each, in one pass.
size_t find_magic(Bytes bytes, const std::array<Bytes, 3>& magics, size_t from);

}  // namespace matrix::binary
