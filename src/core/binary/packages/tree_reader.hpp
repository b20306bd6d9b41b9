// From a folder or a package file to its FileTree, reading each binary on the way.
#pragma once

#include <set>

#include <sys/types.h>

#include "core/binary/packages/file_tree.hpp"
#include "core/binary/packages/zip_directory.hpp"
#include "core/formats/package_reader.hpp"

namespace matrix::binary {

inline constexpr std::string_view loader_cache_file = "etc/ld.so.cache";

class TreeReader {
 public:
  TreeReader(Depth depth, BinaryVisitor visit, std::vector<std::string>& notes)
      : depth_(depth), visit_(std::move(visit)), notes_(notes) {}

  // False for a file or folder that was met before, under any name.
  bool first_visit(const std::filesystem::path& file);

  // `stored_bytes` grows by the sizes of its files.
  FileTree read_folder(const std::filesystem::path& folder, uint64_t& stored_bytes);
  FileTree read_package_file(const std::filesystem::path& file);

 private:
  struct FolderWalk;

  void walk(const std::filesystem::path& folder, const std::string& prefix, FolderWalk& state);
  void visit(const std::filesystem::path& path, const std::string& name, FolderWalk& state);
  void read_file_on_disk(const std::filesystem::path& file, const std::string& name, FileContent& content);
  void add_entry(PackageEntry& entry, const ZipMember* zipped, FileTree& tree);
  void read_entry(PackageEntry& entry, const std::string& name, const ZipMember* zipped,
                  FileContent& content);
  void read_binary(Bytes bytes, const std::string& name, const std::filesystem::path& place,
                   FileContent& content);
  void open_inner(FileContent& content, const std::function<FileTree()>& read);
  void count(uint64_t bytes);

  Depth depth_;
  BinaryVisitor visit_;
  std::vector<std::string>& notes_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  ZipInflater inflater_;
  int nesting_ = 0;
  uint64_t files_ = 0;
  uint64_t unpacked_bytes_ = 0;
};

// These throw InputError past the limit for one binary, and for a whole input.
void check_member_size(const std::string& name, uint64_t bytes);
void check_unpacked_size(uint64_t bytes);

// By name: what is_package() takes, and the other kinds of zip file.
bool is_container(const std::string& name);

}  // namespace matrix::binary
