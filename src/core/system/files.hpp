#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace matrix::inline core {

namespace fs = std::filesystem;

std::string read_file(const fs::path& file, size_t at_most = std::string::npos);

// Makes the folder, writes beside the target and renames: a reader sees the old file or the whole new one.
void write_file(const fs::path& file, std::string_view content);

// Sorted, so that results do not depend on the file system's order. A missing folder has no entries.
std::vector<fs::path> list_folder(const fs::path& folder);
// The regular files below a folder, sorted. Links within it are not followed.
std::vector<fs::path> list_files_below(const fs::path& folder);

// Path, size and modification time: changes when the file does, without reading it.
std::string file_stamp(const fs::path& file);

// Expands a leading `~`, and anchors a relative path at `base`.
fs::path user_path(const std::string& typed, const fs::path& base);

// Unset and empty are the same.
std::optional<std::string> environment_variable(const std::string& name);

class FileDescriptor {
 public:
  // Close-on-exec. Failing to open for reading is an InputError, and for writing an EnvironmentError.
  FileDescriptor(const fs::path& file, int flags, int mode = 0666);
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int get() const { return descriptor_; }
  // Returns 0 at the end of the file.
  size_t read_some(char* buffer, size_t size) const;
  void write_all(std::string_view bytes) const;

 private:
  fs::path file_;
  int descriptor_;
};

// Removed, with its contents, at the end of its scope.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

}  // namespace matrix::inline core
