// A zip file's central directory, for what libarchive does not give: each member's packed size, and its
// packed bytes, which libdeflate unpacks three times as fast. libarchive stays the judge of what the file
// holds.
#pragma once

#include <map>
#include <span>

#include "core/binary/bytes.hpp"

namespace matrix::binary {

struct ZipMember {
  Bytes packed;
  uint64_t bytes = 0;
  uint32_t crc = 0;
  bool deflated = false;
};

// By name, without the names that occur twice. Empty for anything but a sound zip file.
std::map<std::string, ZipMember> read_zip_directory(Bytes file);

// libdeflate needs room for a whole member: memory, or past 256 MB a temporary file. The room is kept from
// one member to the next, since fresh pages cost as much as inflating into them.
class ZipInflater {
 public:
  ZipInflater() = default;
  ZipInflater(const ZipInflater&) = delete;
  ZipInflater& operator=(const ZipInflater&) = delete;
  ~ZipInflater() { release(); }

  // Valid until the next call. Damage is an InputError that gives the name.
  Bytes inflate(const ZipMember& member, const std::string& name);
  void release();

 private:
  void reserve(size_t bytes);

  std::span<char> room_;
  // How much of it has pages.
  size_t used_ = 0;
};

}  // namespace matrix::binary
