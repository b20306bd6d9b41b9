#include "package/prune/wheel.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include <archive.h>
#include <archive_entry.h>
#include <boost/algorithm/hex.hpp>
#include <fcntl.h>

#include "core/formats/package_reader.hpp"
#include "core/formats/utf8_names.hpp"
#include "core/system/error.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/text/base64.hpp"
#include "core/text/strings.hpp"

namespace matrix::prune {
namespace {

// A vendored package may have a RECORD of its own, further down.
bool is_record(const WheelMember& member) {
  return member.name.ends_with(".dist-info/RECORD") && std::ranges::count(member.name, '/') == 1;
}

std::string csv_field(const std::string& text) {
  return text.find_first_of(",\"\r\n") == std::string::npos ? text
                                                            : '"' + replace_all(text, "\"", "\"\"") + '"';
}

// As the wheel format asks: URL-safe base64 with no padding.
std::string record_line(const std::string& name, std::string_view content) {
  std::string text = base64(boost::algorithm::unhex(sha256(content)));
  text.resize(text.find('='));
  return fmt::format("{},sha256={},{}\n", csv_field(name), replace_all(replace_all(text, "+", "-"), "/", "_"),
                     content.size());
}

class ZipWriter {
 public:
  explicit ZipWriter(const fs::path& file) : file_(file), output_(file, O_WRONLY | O_CREAT | O_TRUNC) {
    check(archive_write_set_format_zip(zip_.get()));
    check(archive_write_set_bytes_in_last_block(zip_.get(), 1));
    check(archive_write_open_fd(zip_.get(), output_.get()));
  }

  // No time is set, so each member gets the format's earliest.
  void add(const WheelMember& member, std::string_view content) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    archive_entry_set_pathname(entry.get(), member.name.c_str());
    archive_entry_set_filetype(entry.get(), member.link_target.empty() ? AE_IFREG : AE_IFLNK);
    archive_entry_set_perm(entry.get(), member.executable ? 0755 : 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(content.size()));
    if (!member.link_target.empty()) archive_entry_set_symlink(entry.get(), member.link_target.c_str());
    check(archive_write_header(zip_.get(), entry.get()));
    constexpr size_t block = 4 << 20;
    for (size_t at = 0; at < content.size(); at += block) {
      throw_if_interrupted();
      check(archive_write_data(zip_.get(), content.data() + at, std::min(block, content.size() - at)));
    }
  }

  void close() { check(archive_write_close(zip_.get())); }

 private:
  void check(la_ssize_t status) {
    if (status >= 0) return;
    const char* const cause = archive_error_string(zip_.get());
    throw EnvironmentError("cannot write {}: {}", file_.string(),
                           cause != nullptr ? cause : "no cause given");
  }

  // Without it, names are not marked as UTF-8.
  Utf8Names names_;
  fs::path file_;
  FileDescriptor output_;
  std::unique_ptr<archive, decltype(&archive_write_free)> zip_{archive_write_new(), archive_write_free};
};

}  // namespace

bool is_wheel(const fs::path& file) {
  return lower(file.extension().string()) == ".whl" && fs::is_regular_file(file);
}

std::vector<WheelMember> unpack_wheel(const fs::path& wheel, const fs::path& folder) {
  std::vector<WheelMember> members;
  std::set<fs::path> names;
  for_each_package_entry(wheel, [&](PackageEntry& entry) {
    const fs::path name = fs::path(entry.name).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..")
      throw InputError("{}: the name '{}' leads out of the wheel", wheel.string(), entry.name);
    if (!names.insert(name).second) throw InputError("{}: it holds '{}' twice", wheel.string(), entry.name);
    WheelMember& member =
        members.emplace_back(WheelMember{entry.name, {}, entry.link_target, entry.executable});
    if (entry.kind != PackageEntry::Kind::file) return;
    member.file = folder / name;
    fs::create_directories(member.file.parent_path());
    const FileDescriptor output(member.file, O_WRONLY | O_CREAT | O_EXCL, entry.executable ? 0755 : 0644);
    for (auto block = entry.read_block(); !block.empty(); block = entry.read_block()) output.write_all(block);
  });
  if (std::ranges::count_if(members, is_record) != 1)
    throw InputError("{}: not a wheel: it must have one NAME.dist-info/RECORD", wheel.string());
  return members;
}

void write_wheel(const std::vector<WheelMember>& members, const fs::path& wheel) {
  const std::string& record_name = std::ranges::find_if(members, is_record)->name;
  ZipWriter zip(wheel);
  std::string record;
  for (const WheelMember& member : members) {
    if (member.name == record_name || member.name == record_name + ".jws" ||
        member.name == record_name + ".p7s")
      continue;
    if (member.file.empty()) {
      zip.add(member, "");
      record += record_line(member.name, member.link_target);
    } else {
      const MappedFile content(member.file);
      zip.add(member, content.bytes());
      record += record_line(member.name, content.bytes());
    }
  }
  zip.add({record_name}, record + csv_field(record_name) + ",,\n");
  zip.close();
}

}  // namespace matrix::prune
