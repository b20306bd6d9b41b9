// The offsets are those of PKWARE's APPNOTE.TXT, sections 4.3.7 to 4.3.16 and 4.5.3.
#include "core/binary/packages/zip_directory.hpp"

#include <memory>
#include <vector>

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>

#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"

namespace matrix::binary {
namespace {

template <typename Number>
uint64_t zip_field(Bytes record, uint64_t offset) {
  return load<Number>(record, offset, "a zip record");
}

Bytes central_directory(Bytes file) {
  constexpr size_t longest_end = 22 + 0xFFFF;
  constexpr size_t locator_bytes = 20;
  const size_t tail = file.size() - std::min(file.size(), longest_end);
  const size_t found = file.substr(tail).rfind("PK\5\6");
  if (found == Bytes::npos) return {};
  const size_t end = tail + found;
  if (end < locator_bytes || !file.substr(end - locator_bytes).starts_with("PK\6\7"))
    return slice(file, zip_field<uint32_t>(file, end + 16), zip_field<uint32_t>(file, end + 12), "");
  const Bytes end64 = slice(file, zip_field<uint64_t>(file, end - locator_bytes + 8), 56, "");
  return slice(file, zip_field<uint64_t>(end64, 48), zip_field<uint64_t>(end64, 40), "");
}

ZipMember member_of(Bytes file, Bytes record, Bytes extra) {
  while (!extra.empty() && zip_field<uint16_t>(extra, 0) != 1)
    extra.remove_prefix(slice(extra, 0, 4 + zip_field<uint16_t>(extra, 2), "").size());
  // A field that is too small for its number is all ones, and the number is the next in the Zip64 record.
  size_t next_wide = 4;
  const auto number = [&](size_t offset) {
    const uint64_t narrow = zip_field<uint32_t>(record, offset);
    return narrow != UINT32_MAX ? narrow : zip_field<uint64_t>(extra, (next_wide += 8) - 8);
  };
  const uint64_t bytes = number(24);
  const uint64_t packed = number(20);
  const uint64_t offset = number(42);
  const Bytes local = slice(file, offset, 30, "");
  const uint64_t data =
      offset + local.size() + zip_field<uint16_t>(local, 26) + zip_field<uint16_t>(local, 28);
  const bool encrypted = (zip_field<uint16_t>(record, 8) & 1) != 0;
  return {slice(file, data, packed, ""), bytes, load<uint32_t>(record, 16, ""),
          zip_field<uint16_t>(record, 10) == 8 && !encrypted};
}

}  // namespace

std::map<Bytes, ZipMember> read_zip_directory(Bytes file) {
  if (!file.starts_with("PK")) return {};
  std::map<Bytes, ZipMember> members;
  std::vector<Bytes> repeated;
  try {
    for (Bytes rest = central_directory(file); rest.starts_with("PK\1\2");) {
      constexpr size_t fixed = 46;
      const Bytes name = slice(rest, fixed, zip_field<uint16_t>(rest, 28), "");
      const Bytes extra = slice(rest, fixed + name.size(), zip_field<uint16_t>(rest, 30), "");
      const Bytes record =
          slice(rest, 0, fixed + name.size() + extra.size() + zip_field<uint16_t>(rest, 32), "");
      const Bytes plain = name.substr(name.starts_with("./") ? 2 : 0);
      if (!members.emplace(plain, member_of(file, record, extra)).second) repeated.push_back(plain);
      rest.remove_prefix(record.size());
    }
  } catch (const InputError&) {
    return {};
  }
  for (const Bytes name : repeated) members.erase(name);
  return members;
}

void ZipInflater::release() {
  if (!room_.empty()) ::munmap(room_.data(), room_.size());
  room_ = {};
  used_ = 0;
}

void ZipInflater::reserve(size_t bytes) {
  constexpr size_t most_in_memory = 256'000'000;
  if (bytes <= room_.size()) return;
  release();
  bytes = std::max(bytes, most_in_memory);
  void* address = nullptr;
  if (bytes == most_in_memory) {
    address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  } else {
    const TemporaryFolder folder;
    const FileDescriptor file(folder / "binary", O_RDWR | O_CREAT | O_EXCL, 0600);
    // Without this, a full disk would show as SIGBUS.
    if (::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0)
      throw EnvironmentError("no room for {} in {}", format_bytes(bytes), fs::temp_directory_path().string());
    address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  if (address == MAP_FAILED) throw std::bad_alloc();
  ::madvise(address, bytes, MADV_HUGEPAGE);
  room_ = {static_cast<char*>(address), bytes};
}

Bytes ZipInflater::inflate(const ZipMember& member, const std::string& name) {
  reserve(member.bytes);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!inflater) throw std::bad_alloc();
  const auto unpack = [&] {
    if (libdeflate_deflate_decompress(inflater.get(), member.packed.data(), member.packed.size(),
                                      room_.data(), member.bytes, nullptr) != LIBDEFLATE_SUCCESS ||
        libdeflate_crc32(0, room_.data(), member.bytes) != member.crc)
      throw InputError("cannot be unpacked: {} is damaged", name);
  };
  // Inflating takes one core, so another gets the pages ready. Linux before 5.14 refuses, which does no harm.
  constexpr size_t step = 4 << 20;
  const auto prepare = [&] {
    constexpr int populate_for_writing = 23;
    for (; used_ + step < member.bytes; used_ += step)
      ::madvise(room_.data() + used_, step, populate_for_writing);
  };
  if (used_ + step < member.bytes) {
    parallel_for(2, [&](size_t task) { task == 0 ? unpack() : prepare(); });
  } else {
    unpack();
  }
  return {room_.data(), member.bytes};
}

}  // namespace matrix::binary
