#include "core/formats/package_reader.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "core/formats/gzip_reader.hpp"
#include "core/formats/utf8_names.hpp"
#include "core/formats/xz_reader.hpp"
#include "core/system/error.hpp"
#include "core/system/files.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/strings.hpp"

namespace matrix::inline core {
namespace {

// Twenty times the largest CUDA library: past this a package is damaged, or made to fill the disk.
constexpr uint64_t max_decompressed_bytes = 64'000'000'000;
constexpr size_t block_bytes = 1 << 18;

class Reader {
 public:
  enum class Content { archive, raw };

  Reader(const fs::path& file, Content content) : Reader(file) {
    input_.emplace(file, O_RDONLY);
    if (content == Content::raw) {
      archive_read_support_format_raw(get());
      archive_read_support_format_empty(get());
    } else {
      archive_read_support_format_tar(get());
      archive_read_support_format_ar(get());
      archive_read_support_format_zip_seekable(get());
    }
    check(archive_read_open_fd(get(), input_->get(), block_bytes));
  }

  // Reads one compressed stream.
  Reader(const fs::path& name, std::string_view bytes) : Reader(name) {
    archive_read_support_format_raw(get());
    archive_read_support_format_empty(get());
    check(archive_read_open_memory2(get(), bytes.data(), bytes.size(), block_bytes));
  }

  // Reads the tar file that `source` gives, block by block.
  Reader(const fs::path& name, std::function<std::string_view()> source, XzReader* skippable = nullptr)
      : Reader(name) {
    source_ = std::move(source);
    skippable_ = skippable;
    archive_read_support_format_tar(get());
    const auto skip = [](archive* /*inner*/, void* self, la_int64_t bytes) {
      return static_cast<la_int64_t>(
          static_cast<Reader*>(self)->skippable_->skip(static_cast<uint64_t>(bytes)));
    };
    if (skippable != nullptr) archive_read_set_skip_callback(get(), skip);
    const auto pull = [](archive* /*inner*/, void* self, const void** block) -> la_ssize_t {
      auto& reader = *static_cast<Reader*>(self);
      try {
        const std::string_view bytes = reader.source_();
        *block = bytes.data();
        return static_cast<la_ssize_t>(bytes.size());
      } catch (...) {
        // It must not unwind through libarchive.
        reader.source_error_ = std::current_exception();
        return -1;
      }
    };
    check(archive_read_open(get(), this, nullptr, pull, nullptr));
  }

  archive_entry* next() {
    const Utf8Names names;
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    check(status);
    name_ = archive_entry_pathname(entry) != nullptr ? archive_entry_pathname(entry) : "";
    // Skipping an entry of a compressed tar file unpacks it too.
    count(declared_bytes_, static_cast<uint64_t>(archive_entry_size(entry)));
    if (name_.starts_with("./")) name_.erase(0, 2);
    return entry;
  }

  std::string_view read_block(size_t at_most = block_bytes) {
    throw_if_interrupted();
    const la_ssize_t bytes = archive_read_data(get(), block_.data(), at_most);
    if (bytes < 0) fail();
    count(decompressed_bytes_, static_cast<uint64_t>(bytes));
    return {block_.data(), static_cast<size_t>(bytes)};
  }

  const std::string& name() const { return name_; }
  // If so, an entry's content lies in the file as it is, from bytes_consumed() on.
  bool is_plain_ar() const {
    return (archive_format(get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_AR &&
           archive_filter_code(get(), 0) == ARCHIVE_FILTER_NONE;
  }
  uint64_t bytes_consumed() const { return static_cast<uint64_t>(archive_filter_bytes(get(), -1)); }

 private:
  explicit Reader(fs::path file) : file_(std::move(file)), block_(block_bytes, '\0') {
    archive_read_support_filter_gzip(get());
    archive_read_support_filter_bzip2(get());
    archive_read_support_filter_xz(get());
    archive_read_support_filter_zstd(get());
  }

  archive* get() const { return archive_.get(); }
  void count(uint64_t& total, uint64_t bytes) const {
    if (bytes > max_decompressed_bytes - total) {
      throw InputError("{}: unpacks to more than the limit of 64 GB", file_.string());
    }
    total += bytes;
  }
  void check(int status) const {
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
  }
  [[noreturn]] void fail() const {
    if (source_error_) std::rethrow_exception(source_error_);
    const char* const cause = archive_error_string(get());
    throw InputError("{}: cannot be unpacked: {}", file_.string(),
                     cause != nullptr ? cause : "it is cut short");
  }

  fs::path file_;
  std::string block_;
  std::string name_;
  uint64_t declared_bytes_ = 0;
  uint64_t decompressed_bytes_ = 0;
  std::function<std::string_view()> source_;
  XzReader* skippable_ = nullptr;
  std::exception_ptr source_error_;
  std::optional<FileDescriptor> input_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

void visit_entries(Reader& reader, const std::function<void(PackageEntry&)>& visit,
                   const std::function<void()>& on_progress) {
  while (archive_entry* const header = reader.next()) {
    throw_if_interrupted();
    PackageEntry entry{.name = reader.name(),
                       .bytes = static_cast<uint64_t>(archive_entry_size(header)),
                       .executable = (archive_entry_perm(header) & 0100) != 0,
                       .read_block = [&] {
                         on_progress();
                         return reader.read_block();
                       }};
    if (const char* const original = archive_entry_hardlink(header)) {
      entry.kind = PackageEntry::Kind::hard_link;
      entry.link_target = original;
    } else if (const char* const target = archive_entry_symlink(header)) {
      entry.kind = PackageEntry::Kind::symlink;
      entry.link_target = target;
    } else if (archive_entry_filetype(header) != AE_IFREG) {
      continue;
    }
    visit(entry);
    on_progress();
  }
}

void visit_xz_member(const fs::path& package, uint64_t start, uint64_t size,
                     const std::function<void(PackageEntry&)>& visit,
                     const std::function<void(uint64_t)>& on_progress) {
  const MappedFile file(package);
  const std::string where = package.string() + ": cannot be unpacked";
  XzReader xz = naming_errors(where, [&] { return XzReader(file.bytes().substr(start, size)); });
  Reader inner(package, [&] { return naming_errors(where, [&] { return xz.read(); }); }, &xz);
  visit_entries(inner, visit, [&] {
    if (on_progress) on_progress(start + xz.packed_bytes_passed());
  });
}

void visit_gzip_file(const fs::path& package, const std::function<void(PackageEntry&)>& visit,
                     const std::function<void(uint64_t)>& on_progress) {
  const MappedFile file(package);
  GzipReader gzip(file.bytes());
  Reader inner(package, [&] {
    return naming_errors(package.string() + ": cannot be unpacked", [&] { return gzip.read(); });
  });
  visit_entries(inner, visit, [&] {
    if (on_progress) on_progress(file.bytes().size() - gzip.bytes_left());
  });
}

}  // namespace

bool is_package(const fs::path& file) {
  constexpr std::array endings = {".whl", ".zip",    ".conda",   ".deb",    ".tar",
                                  ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"};
  const std::string name = lower(file.filename().string());
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

void for_each_package_entry(const fs::path& package, const std::function<void(PackageEntry&)>& visit,
                            const std::function<void(uint64_t)>& on_progress) {
  // An image's layers have no ending, and take gigabytes.
  if (!package.has_extension() && is_gzip(read_file(package, 2)))
    return visit_gzip_file(package, visit, on_progress);
  Reader outer(package, Reader::Content::archive);
  const auto report = [&] {
    if (on_progress) on_progress(outer.bytes_consumed());
  };
  const std::string extension = lower(package.extension().string());
  if (extension != ".deb" && extension != ".conda") {
    visit_entries(outer, visit, report);
    return;
  }
  const std::string inner_name = extension == ".deb" ? "data.tar" : "pkg-";
  while (archive_entry* const member = outer.next()) {
    if (!outer.name().starts_with(inner_name)) continue;
    if (outer.name() == "data.tar.xz" && outer.is_plain_ar()) {
      const auto size = static_cast<uint64_t>(archive_entry_size(member));
      return visit_xz_member(package, outer.bytes_consumed(), size, visit, on_progress);
    }
    Reader inner(package, [&] { return outer.read_block(); });
    visit_entries(inner, visit, report);
    return;
  }
  throw InputError("{}: not a whole {} package: it has no {}* member", package.string(), extension,
                   inner_name);
}

void for_each_inner_entry(PackageEntry& outer, std::string_view start,
                          const std::function<void(PackageEntry&)>& visit) {
  Reader inner(outer.name, [&] { return start.empty() ? outer.read_block() : std::exchange(start, {}); });
  visit_entries(inner, visit, [] {});
}

void for_each_decompressed_block(const fs::path& file, const std::function<void(std::string_view)>& visit) {
  Reader reader(file, Reader::Content::raw);
  if (reader.next() == nullptr) return;
  // An error takes the whole block with it, so this is what libarchive's filters unpack at a time.
  constexpr size_t step = 1 << 16;
  for (auto block = reader.read_block(step); !block.empty(); block = reader.read_block(step)) visit(block);
}

void for_each_decompressed_block(const std::string& name, std::string_view bytes,
                                 const std::function<void(std::string_view)>& visit) {
  if (is_gzip(bytes)) {
    GzipReader gzip(bytes);
    uint64_t total = 0;
    for (std::string_view block; !(block = naming_errors(name, [&] { return gzip.read(); })).empty();
         visit(block)) {
      total += block.size();
      if (total > max_decompressed_bytes)
        throw InputError("{}: unpacks to more than the limit of 64 GB", name);
    }
    return;
  }
  Reader reader(name, bytes);
  if (reader.next() == nullptr) return;
  for (auto block = reader.read_block(); !block.empty(); block = reader.read_block()) visit(block);
}

}  // namespace matrix::inline core
