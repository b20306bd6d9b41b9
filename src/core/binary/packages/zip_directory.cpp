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

}  // namespace

std::map<std::string, ZipMember> read_zip_directory(Bytes file) {
  MappedStream stream{{&mapped_stream_functions}, file};
  const auto close = [](void* zip) {
    mz_zip_close(zip);
    mz_zip_delete(&zip);
  };
  const std::unique_ptr<void, decltype(close)> zip(mz_zip_create());
  if (!file.starts_with("PK") || mz_zip_open(zip.get(), &stream, MZ_OPEN_MODE_READ) != MZ_OK) return {};
  std::map<std::string, ZipMember> members;
  std::vector<std::string> repeated;
  int32_t status = mz_zip_goto_first_entry(zip.get());
  for (mz_zip_file* entry = nullptr; status == MZ_OK; status = mz_zip_goto_next_entry(zip.get())) {
    mz_zip_entry_get_info(zip.get(), &entry);
    const Bytes name = entry->filename;
    ZipMember member{.bytes = static_cast<uint64_t>(entry->uncompressed_size),
                     .crc = entry->crc,
                     .deflated = entry->compression_method == MZ_COMPRESS_METHOD_DEFLATE &&
                                 (entry->flag & MZ_ZIP_FLAG_ENCRYPTED) == 0};
    // Opening a member leaves the stream at its packed bytes.
    if (mz_zip_entry_read_open(zip.get(), 1, nullptr) != MZ_OK) return {};
    member.packed = file.substr(stream.position, entry->compressed_size);
    mz_zip_entry_close(zip.get());
    const std::string plain(name.substr(name.starts_with("./") ? 2 : 0));
    if (!members.emplace(plain, member).second) repeated.push_back(plain);
  }
  if (status != MZ_END_OF_LIST) return {};
  for (const std::string& name : repeated) members.erase(name);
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
