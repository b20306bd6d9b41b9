#include "package/wheel/wheel.hpp"

#include <algorithm>
#include <set>

#include <sys/stat.h>

#include "core/binary/packages/tree_reader.hpp"
#include "core/system/parallel.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::wheel {
namespace {

constexpr uint64_t max_metadata_bytes = 16 << 20;

uint32_t mode_of(const ZipMember& member) {
  return member.attributes >> 16;
}

void require_sound(const std::vector<ZipMember>& members) {
  if (members.empty()) throw InputError("not a wheel: it is no zip file, or is cut short");
  std::set<fs::path> names;
  uint64_t bytes = 0;
  for (const ZipMember& member : members) {
    const fs::path name = fs::path(member.name).lexically_normal();
    if (name.empty() || name.is_absolute() || *name.begin() == "..")
      throw InputError("the name '{}' leads out of the wheel", member.name);
    if (!names.insert(name).second) throw InputError("it holds '{}' twice", member.name);
    if (member.method == binary::ZipMethod::other)
      throw InputError("{} is neither stored nor deflated, which no index takes; pack the wheel again",
                       member.name);
    binary::check_member_size(member.name, member.bytes);
    binary::check_unpacked_size(bytes += member.bytes);
  }
}

}  // namespace

bool is_wheel(const fs::path& file) {
  return lower(file.extension().string()) == ".whl" && fs::is_regular_file(file);
}

bool is_folder(const ZipMember& member) {
  return member.name.ends_with('/');
}

bool is_link(const ZipMember& member) {
  return S_ISLNK(mode_of(member));
}

Wheel::Wheel(const fs::path& file)
    : path_(file), file_(file), members_(binary::read_zip_directory(file_.bytes())) {
  naming_errors(file.string(), [&] {
    require_sound(members_);
    // A vendored package may have a RECORD of its own, further down.
    const auto is_record = [](const ZipMember& member) {
      return member.name.ends_with(".dist-info/RECORD") && std::ranges::count(member.name, '/') == 1;
    };
    if (std::ranges::count_if(members_, is_record) != 1)
      throw InputError("not a wheel: it must have one NAME.dist-info/RECORD");
    const std::string& record = std::ranges::find_if(members_, is_record)->name;
    info_folder_ = record.substr(0, record.find('/') + 1);
    const auto found = std::ranges::find(members_, info_folder_ + "METADATA", &ZipMember::name);
    if (found == members_.end()) return;
    if (found->bytes > max_metadata_bytes)
      throw InputError("its METADATA is over the limit of {}", format_bytes(max_metadata_bytes));
    metadata_ = binary::unpacked_text(*found);
  });
}

std::map<std::string, fs::path> Wheel::unpack(const fs::path& folder) const {
  std::map<std::string, fs::path> files;
  for (const ZipMember& member : members_) {
    if (is_folder(member) || is_link(member)) continue;
    fs::create_directories((files[member.name] = (folder / member.name).lexically_normal()).parent_path());
  }
  parallel_for(members_.size(), [&](size_t index) {
    const ZipMember& member = members_[index];
    const auto file = files.find(member.name);
    if (file == files.end()) return;
    naming_errors(path_.string(), [&] { binary::unpack_to_file(member, file->second); });
    fs::permissions(file->second, static_cast<fs::perms>((mode_of(member) & S_IXUSR) != 0 ? 0755 : 0644));
  });
  return files;
}

}  // namespace matrix::wheel
