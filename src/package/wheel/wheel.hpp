// A wheel that is read in place.
#pragma once

#include <map>

#include "core/binary/packages/zip_directory.hpp"
#include "core/system/files.hpp"
#include "core/system/mapped_file.hpp"

namespace matrix::wheel {

using binary::ZipMember;

bool is_wheel(const fs::path& file);
bool is_folder(const ZipMember& member);
bool is_link(const ZipMember& member);

class Wheel {
 public:
  // Throws InputError for a damaged wheel, and for a name that leads out of it.
  explicit Wheel(const fs::path& file);

  const fs::path& path() const { return path_; }
  const std::vector<ZipMember>& members() const { return members_; }
  // "app-1.0.dist-info/".
  const std::string& info_folder() const { return info_folder_; }
  // Of that folder's METADATA; empty if there is none.
  const std::string& metadata() const { return metadata_; }

  // Without the links. Returns each file's path, by its name in the wheel.
  std::map<std::string, fs::path> unpack(const fs::path& folder) const;

 private:
  fs::path path_;
  MappedFile file_;
  std::vector<ZipMember> members_;
  std::string info_folder_;
  std::string metadata_;
};

}  // namespace matrix::wheel
