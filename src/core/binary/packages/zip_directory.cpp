#include "core/binary/packages/zip_directory.hpp"

#include <memory>
#include <vector>

#include <fcntl.h>
#include <libdeflate.h>
#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_zip.h>
#include <sys/mman.h>

#include "core/system/files.hpp"
#include "core/system/parallel.hpp"
#include "core/text/units.hpp"

namespace matrix::binary {
namespace {

// Lets minizip read a mapped file. Its own stream in memory ends at 2 GB.
struct MappedStream {
  mz_stream stream;
  Bytes bytes;
  int64_t position = 0;
};

MappedStream& mapped(void* stream) {
  return *static_cast<MappedStream*>(stream);
}

mz_stream_vtbl mapped_stream_functions{
    .is_open = [](void* /*stream*/) -> int32_t { return MZ_OK; },
    .read =
        [](void* stream, void* buffer, int32_t size) {
          const size_t count =
              mapped(stream).bytes.copy(static_cast<char*>(buffer), size, mapped(stream).position);
          mapped(stream).position += static_cast<int64_t>(count);
          return static_cast<int32_t>(count);
        },
    .tell = [](void* stream) { return mapped(stream).position; },
    .seek = [](void* stream, int64_t offset, int32_t origin) -> int32_t {
      auto& [unused, bytes, position] = mapped(stream);
      const int64_t from = origin == MZ_SEEK_SET ? 0 : origin == MZ_SEEK_CUR ? position : std::ssize(bytes);
      if (offset < -from || offset > std::ssize(bytes) - from) return MZ_SEEK_ERROR;
      position = from + offset;
      return MZ_OK;
    }};

ZipMethod method_of(const mz_zip_file& entry) {
  if ((entry.flag & MZ_ZIP_FLAG_ENCRYPTED) != 0) return ZipMethod::other;
  if (entry.compression_method == MZ_COMPRESS_METHOD_STORE) return ZipMethod::stored;
  return entry.compression_method == MZ_COMPRESS_METHOD_DEFLATE ? ZipMethod::deflated : ZipMethod::other;
}

void unpack_into(const ZipMember& member, char* room) {
  bool whole = member.packed.size() == member.bytes;
  if (member.method == ZipMethod::deflated) {
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) throw std::bad_alloc();
    whole = libdeflate_deflate_decompress(inflater.get(), member.packed.data(), member.packed.size(), room,
                                          member.bytes, nullptr) == LIBDEFLATE_SUCCESS;
  } else if (whole) {
    member.packed.copy(room, member.bytes);
  }
  if (!whole || libdeflate_crc32(0, room, member.bytes) != member.crc)
    throw InputError("cannot be unpacked: {} is damaged", member.name);
}

std::span<char> map_room(size_t bytes, int flags, int file) {
  void* const address = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  if (address == MAP_FAILED) throw std::bad_alloc();
  ::madvise(address, bytes, MADV_HUGEPAGE);
  return {static_cast<char*>(address), bytes};
}

std::span<char> map_new_file(const fs::path& path, size_t bytes) {
  const FileDescriptor file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
  // Without this, a full disk would show as SIGBUS.
  if (::posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0)
    throw EnvironmentError("no room for {} in {}", format_bytes(bytes),
                           path.parent_path().parent_path().string());
  return map_room(bytes, MAP_SHARED, file.get());
}

}  // namespace

std::vector<ZipMember> read_zip_directory(Bytes file) {
  MappedStream stream{{&mapped_stream_functions}, file};
  const auto close = [](void* zip) {
    mz_zip_close(zip);
    mz_zip_delete(&zip);
  };
  const std::unique_ptr<void, decltype(close)> zip(mz_zip_create());
  if (!file.starts_with("PK") || mz_zip_open(zip.get(), &stream, MZ_OPEN_MODE_READ) != MZ_OK) return {};
  std::vector<ZipMember> members;
  int32_t status = mz_zip_goto_first_entry(zip.get());
  for (mz_zip_file* entry = nullptr; status == MZ_OK; status = mz_zip_goto_next_entry(zip.get())) {
    mz_zip_entry_get_info(zip.get(), &entry);
    ZipMember& member =
        members.emplace_back(ZipMember{.name = entry->filename,
                                       .bytes = static_cast<uint64_t>(entry->uncompressed_size),
                                       .crc = entry->crc,
                                       .method = method_of(*entry),
                                       .date = entry->modified_date,
                                       .made_by = entry->version_madeby,
                                       .attributes = entry->external_fa,
                                       .streamed = (entry->flag & MZ_ZIP_FLAG_DATA_DESCRIPTOR) != 0});
    // Opening a member leaves the stream at its packed bytes.
    if (mz_zip_entry_read_open(zip.get(), 1, nullptr) != MZ_OK) return {};
    member.packed = file.substr(stream.position, entry->compressed_size);
    mz_zip_entry_close(zip.get());
  }
  if (status != MZ_END_OF_LIST) return {};
  return members;
}

std::string unpacked_text(const ZipMember& member) {
  std::string text(member.bytes, '\0');
  unpack_into(member, text.data());
  return text;
}

void unpack_to_file(const ZipMember& member, const fs::path& file) {
  if (member.bytes == 0) return write_file(file, "");
  const auto unmap = [&](char* room) { ::munmap(room, member.bytes); };
  const std::unique_ptr<char, decltype(unmap)> room(map_new_file(file, member.bytes).data(), unmap);
  unpack_into(member, room.get());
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
  room_ = bytes <= most_in_memory ? map_room(most_in_memory, MAP_PRIVATE | MAP_ANONYMOUS, -1)
                                  : map_new_file(TemporaryFolder() / "binary", bytes);
}

Bytes ZipInflater::inflate(const ZipMember& member) {
  reserve(member.bytes);
  const auto unpack = [&] { unpack_into(member, room_.data()); };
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
