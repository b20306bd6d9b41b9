#include "package/wheel/zip_writer.hpp"

#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_strm_os.h>
#include <minizip/mz_zip.h>

#include "core/system/interrupt.hpp"

namespace matrix::wheel {

ZipWriter::ZipWriter(const std::filesystem::path& file)
    : path_(file),
      file_(mz_stream_os_create(),
            [](void* stream) {
              mz_stream_os_close(stream);
              mz_stream_os_delete(&stream);
            }),
      zip_(mz_zip_create(), [](void* zip) {
        mz_zip_close(zip);
        mz_zip_delete(&zip);
      }) {
  check(mz_stream_os_open(file_.get(), file.c_str(), MZ_OPEN_MODE_CREATE | MZ_OPEN_MODE_WRITE));
  check(mz_zip_open(zip_.get(), file_.get(), MZ_OPEN_MODE_CREATE | MZ_OPEN_MODE_WRITE));
  check(mz_zip_set_data_descriptor(zip_.get(), 0));
}

void ZipWriter::add(const binary::ZipMember& member) {
  const bool deflated = member.method == binary::ZipMethod::deflated;
  // minizip takes an empty file for one of unknown size, and would make room for 64 bits.
  const bool short_form = member.bytes == 0 && mz_stream_tell(file_.get()) < UINT32_MAX;
  const mz_zip_file entry{.version_madeby = member.made_by,
                          .flag = MZ_ZIP_FLAG_UTF8,
                          .compression_method = static_cast<uint16_t>(deflated ? MZ_COMPRESS_METHOD_DEFLATE
                                                                               : MZ_COMPRESS_METHOD_STORE),
                          .modified_date = member.date,
                          .crc = member.crc,
                          .compressed_size = std::ssize(member.packed),
                          .uncompressed_size = static_cast<int64_t>(member.bytes),
                          .external_fa = member.attributes,
                          .filename = member.name.c_str(),
                          .zip64 = static_cast<uint16_t>(short_form ? MZ_ZIP64_DISABLE : MZ_ZIP64_AUTO)};
  check(mz_zip_entry_write_open(zip_.get(), &entry, MZ_COMPRESS_LEVEL_DEFAULT, /*raw=*/1, nullptr));
  constexpr size_t block_bytes = 4 << 20;
  for (size_t at = 0; at < member.packed.size(); at += block_bytes) {
    throw_if_interrupted();
    const binary::Bytes block = member.packed.substr(at, block_bytes);
    const auto size = static_cast<int32_t>(block.size());
    check(mz_zip_entry_write(zip_.get(), block.data(), size) == size ? MZ_OK : MZ_WRITE_ERROR);
  }
  check(mz_zip_entry_close_raw(zip_.get(), entry.uncompressed_size, member.crc));
}

void ZipWriter::close() {
  check(mz_zip_close(zip_.get()));
  check(mz_stream_os_close(file_.get()));
}

void ZipWriter::check(int32_t status) const {
  if (status == MZ_OK) return;
  const int cause = mz_stream_os_error(file_.get());
  throw EnvironmentError(
      "cannot write {}: {}", path_.string(),
      cause != 0 ? std::generic_category().message(cause) : fmt::format("zip error {}", status));
}

}  // namespace matrix::wheel
