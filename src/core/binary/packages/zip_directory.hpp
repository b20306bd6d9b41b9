// A zip file's central directory, for what libarchive does not give: each member's packed size, and its
// packed bytes, which libdeflate unpacks three times as fast and a new zip file can take over as they are.
#pragma once

#include <ctime>
#include <filesystem>
#include <span>
#include <vector>

#include "core/binary/bytes.hpp"

namespace matrix::binary {

enum class ZipMethod { stored, deflated, other };

struct ZipMember {
  std::string name;
  Bytes packed;
  uint64_t bytes = 0;
  uint32_t crc = 0;
  ZipMethod method = ZipMethod::other;
  std::time_t date = 0;
  // The system that made it, and its permissions in that system's form.
  uint16_t made_by = 0;
  uint32_t attributes = 0;
  // Its sizes follow its bytes, in a data descriptor.
  bool streamed = false;
};

// In the file's order. Empty for anything but a sound zip file.
std::vector<ZipMember> read_zip_directory(Bytes file);

// These take a stored or deflated member. Damage is an InputError that gives its name.
std::string unpacked_text(const ZipMember& member);
void unpack_to_file(const ZipMember& member, const std::filesystem::path& file);

// libdeflate needs room for a whole member: memory, or past 256 MB a temporary file. The room is kept from
// one member to the next, since fresh pages cost as much as inflating into them.
class ZipInflater {
 public:
  ZipInflater() = default;
  ZipInflater(const ZipInflater&) = delete;
  ZipInflater& operator=(const ZipInflater&) = delete;
  ~ZipInflater() { release(); }

  // Valid until the next call.
  Bytes inflate(const ZipMember& member);
  void release();

 private:
  void reserve(size_t bytes);

  std::span<char> room_;
  // How much of it has pages.
  size_t used_ = 0;
};

}  // namespace matrix::binary
