// Static libraries: GNU, thin and BSD `ar` files. libarchive reads no thin archive, and only by copying.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/binary/bytes.hpp"
#include "core/system/mapped_file.hpp"

namespace matrix::binary {

struct ArchiveMember {
  // Names repeat, so a member is known by its place in the archive.
  std::string name;
  // Which member of this name it is, from 1, as `ar xN` counts.
  unsigned occurrence = 1;
  Bytes bytes;
};

bool is_archive(Bytes bytes);
bool is_thin_archive(Bytes bytes);

// The members' bytes live as long as this does.
class Archive {
 public:
  // Errors name the file.
  explicit Archive(const std::filesystem::path& file);
  // A thin archive's members are looked for from `folder`; with no folder, such an archive is refused.
  Archive(Bytes bytes, const std::filesystem::path& folder);

  // In order, without the symbol index and the table of long names.
  const std::vector<ArchiveMember>& members() const { return members_; }

 private:
  void read(Bytes bytes, const std::filesystem::path& folder);
  Bytes map(const std::filesystem::path& file);

  std::map<std::filesystem::path, MappedFile> files_;
  std::vector<ArchiveMember> members_;
};

}  // namespace matrix::binary
