#include "package/image/tar.hpp"

#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <fmt/ranges.h>

#include "core/binary/packages/file_tree.hpp"
#include "core/formats/utf8_names.hpp"
#include "core/system/interrupt.hpp"

namespace matrix::image {
namespace {

using Header = std::unique_ptr<archive_entry, decltype(&archive_entry_free)>;

constexpr std::array<char, 2 * tar_block_bytes> zero_blocks{};

class TarReader {
 public:
  explicit TarReader(Bytes tar) {
    archive_read_support_format_tar(reader_.get());
    // Go's reader, which engines use, knows no resource forks.
    archive_read_set_format_option(reader_.get(), "tar", "mac-ext", nullptr);
    check(archive_read_open_memory(reader_.get(), tar.data(), tar.size()));
  }

  archive_entry* next() {
    archive_entry* header = nullptr;
    const int status = archive_read_next_header(reader_.get(), &header);
    if (status != ARCHIVE_EOF) check(status);
    return status == ARCHIVE_EOF ? nullptr : header;
  }
  void skip_content() { check(archive_read_data_skip(reader_.get())); }
  uint64_t offset() const { return static_cast<uint64_t>(archive_filter_bytes(reader_.get(), 0)); }

 private:
  void check(int status) const {
    if (status == ARCHIVE_OK || status == ARCHIVE_WARN) return;
    const char* const cause = archive_error_string(reader_.get());
    throw InputError("it is no sound tar file: {}", cause != nullptr ? cause : "it is cut short");
  }

  Utf8Names names_;
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(), archive_read_free};
};

Header header_of(const TarEntry& entry) {
  TarReader reader(entry.stored);
  archive_entry* const header = reader.next();
  if (header == nullptr) throw InputError("{} has no header", entry.name);
  return {archive_entry_clone(header), archive_entry_free};
}

std::map<std::string, std::string> xattrs_of(archive_entry* header) {
  std::map<std::string, std::string> attributes;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  archive_entry_xattr_reset(header);
  while (archive_entry_xattr_next(header, &name, &value, &size) == ARCHIVE_OK)
    attributes[name] = Bytes(static_cast<const char*>(value), size);
  return attributes;
}

// libarchive's writers would link all its formats in, and libxml2 and ICU with those.
class HeaderWriter {
 public:
  HeaderWriter(char type, const std::string& name, uint64_t bytes) {
    block_[156] = type;
    block_.replace(257, 8,
                   Bytes("ustar\0"
                         "00",
                         8));
    set_text(0, 100, "path", name);
    set_number(124, 12, bytes);
    for (const size_t offset : {100, 108, 116})
      set_number(offset, 8, offset > 100 ? 0 : name.ends_with('/') ? 0755 : 0644);
    set_number(136, 12, 0);
  }

  void set_target(const std::string& target) { set_text(157, 100, "linkpath", target); }

  void take_attributes(archive_entry* model) {
    const Utf8Names names;
    const auto text = [](const char* name) { return name != nullptr ? name : ""; };
    set_number(100, 8, archive_entry_perm(model));
    set_number(108, 8, static_cast<uint64_t>(archive_entry_uid(model)));
    set_number(116, 8, static_cast<uint64_t>(archive_entry_gid(model)));
    const time_t seconds = std::max<time_t>(archive_entry_mtime(model), 0);
    set_number(136, 12, static_cast<uint64_t>(seconds));
    if (const long fraction = archive_entry_mtime_nsec(model); fraction != 0)
      add_record("mtime", fmt::format("{}.{:09}", seconds, fraction));
    set_text(265, 32, "uname", text(archive_entry_uname(model)));
    set_text(297, 32, "gname", text(archive_entry_gname(model)));
    for (const auto& [name, value] : xattrs_of(model)) add_record("SCHILY.xattr." + name, value);
  }

  std::string stored() const {
    if (records_.empty()) return summed();
    return HeaderWriter('x', "PaxHeader", records_.size()).summed() + records_ +
           std::string(tar_padding(records_.size())) + summed();
  }

 private:
  // A record starts with its own length, digits included.
  void add_record(const std::string& key, Bytes value) {
    const size_t rest = key.size() + value.size() + 3;
    records_ += fmt::format("{} {}={}\n", rest + std::to_string(rest + std::to_string(rest).size()).size(),
                            key, value);
  }

  void set_text(size_t offset, size_t width, const char* key, Bytes text) {
    if (text.size() >= width) add_record(key, text);
    text.copy(&block_[offset], width - 1);
  }

  // In octal, or where that does not fit in base 256, as GNU tar and Go write it.
  void set_number(size_t offset, size_t width, uint64_t value) {
    if (value >> 3 * (width - 1) == 0) {
      block_.replace(offset, width - 1, fmt::format("{:0{}o}", value, width - 1));
      return;
    }
    for (size_t at = width; at-- > 0; value >>= 8)
      block_[offset + at] = static_cast<char>(at == 0 ? 0x80 : value & 0xFF);
  }

  std::string summed() const {
    std::string block = block_;
    unsigned sum = 0;
    for (const char byte : block.replace(148, 8, 8, ' ')) sum += static_cast<unsigned char>(byte);
    return block.replace(148, 7, fmt::format("{:06o}", sum) + '\0');
  }

  std::string block_ = std::string(tar_block_bytes, '\0');
  std::string records_;
};

}  // namespace

std::vector<TarEntry> list_tar(Bytes tar) {
  std::vector<TarEntry> entries;
  if (tar.find_first_not_of('\0') == Bytes::npos) return entries;
  TarReader reader(tar);
  uint64_t start = 0;
  while (archive_entry* const header = reader.next()) {
    throw_if_interrupted();
    const char* const name = archive_entry_pathname(header);
    TarEntry& entry = entries.emplace_back(TarEntry{.name = binary::tree_path(name != nullptr ? name : "")});
    if (const char* const original = archive_entry_hardlink(header)) {
      entry.kind = TarEntry::Kind::hard_link;
      entry.target = binary::tree_path(original);
    } else if (const char* const target = archive_entry_symlink(header)) {
      entry.kind = TarEntry::Kind::symlink;
      entry.target = binary::tree_path(std::filesystem::path(entry.name).parent_path() / target);
    } else if (archive_entry_filetype(header) == AE_IFREG) {
      entry.kind = TarEntry::Kind::file;
      entry.bytes = static_cast<uint64_t>(archive_entry_size(header));
      if (archive_entry_sparse_count(header) == 0)
        entry.content = binary::slice(tar, reader.offset(), entry.bytes, entry.name);
    }
    // Some tools end a layer right after its last file's content, without the padding.
    const bool unpadded = !entry.content.empty() && reader.offset() + entry.bytes == tar.size();
    if (!unpadded) reader.skip_content();
    entry.stored = tar.substr(start, unpadded ? Bytes::npos : reader.offset() - start);
    if (unpadded) break;
    start = reader.offset();
  }
  return entries;
}

std::string attributes_of(const TarEntry& entry) {
  const Header header = header_of(entry);
  return fmt::format("{} {} {} {}", archive_entry_uid(header.get()), archive_entry_gid(header.get()),
                     archive_entry_mode(header.get()), xattrs_of(header.get()));
}

std::string file_header(const TarEntry& model, const std::string& name, uint64_t bytes) {
  HeaderWriter header('0', name, bytes);
  header.take_attributes(header_of(model).get());
  return header.stored();
}

std::string hard_link_header(const TarEntry& model, const std::string& name, const std::string& target) {
  HeaderWriter header('1', name, 0);
  header.take_attributes(header_of(model).get());
  header.set_target(target);
  return header.stored();
}

std::string plain_header(const std::string& name, uint64_t bytes) {
  return HeaderWriter(name.ends_with('/') ? '5' : '0', name, bytes).stored();
}

Bytes tar_padding(uint64_t bytes) {
  return tar_end().substr(0, -bytes % tar_block_bytes);
}

Bytes tar_end() {
  return {zero_blocks.data(), zero_blocks.size()};
}

}  // namespace matrix::image
