#include "core/system/files.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <fcntl.h>
#include <unistd.h>

#include "core/system/error.hpp"
#include "core/system/remove_tree.hpp"

namespace matrix::inline core {

FileDescriptor::FileDescriptor(const fs::path& file, int flags, int mode)
    : file_(file), descriptor_(::open(file.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ >= 0) return;
  const char* const cause = std::strerror(errno);
  if ((flags & O_ACCMODE) == O_RDONLY) throw InputError("cannot read {}: {}", file.string(), cause);
  throw EnvironmentError("cannot write {}: {}", file.string(), cause);
}

FileDescriptor::~FileDescriptor() {
  ::close(descriptor_);
}

size_t FileDescriptor::read_some(char* buffer, size_t size) const {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor_, buffer, size));
  if (count < 0) throw InputError("cannot read {}: {}", file_.string(), std::strerror(errno));
  return static_cast<size_t>(count);
}

void FileDescriptor::write_all(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor_, bytes.data(), bytes.size()));
    if (count < 0) throw EnvironmentError("cannot write {}: {}", file_.string(), std::strerror(errno));
    bytes.remove_prefix(static_cast<size_t>(count));
  }
}

std::string read_file(const fs::path& file, size_t at_most) {
  const FileDescriptor input(file, O_RDONLY);
  std::string content;
  std::string block(1 << 16, '\0');
  while (const size_t count =
             input.read_some(block.data(), std::min(block.size(), at_most - content.size()))) {
    content.append(block, 0, count);
  }
  return content;
}

void write_file(const fs::path& file, std::string_view content) {
  if (fs::exists(file) && !fs::is_regular_file(file)) {  // /dev/stdout or a pipe must not be replaced
    FileDescriptor(file, O_WRONLY).write_all(content);
    return;
  }
  static std::atomic<unsigned> serial{0};
  const fs::path target = fs::is_symlink(file) ? fs::weakly_canonical(file) : file;
  if (target.has_parent_path()) fs::create_directories(target.parent_path());
  const fs::path partial = fmt::format("{}.{}-{}.partial", target.string(), ::getpid(), serial++);
  try {
    FileDescriptor(partial, O_WRONLY | O_CREAT | O_TRUNC).write_all(content);
    fs::rename(partial, target);
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(folder, missing)) entries.push_back(entry.path());
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> list_files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_symlink() && entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

std::string file_stamp(const fs::path& file) {
  return fmt::format("{} {} {}", fs::canonical(file).string(), fs::file_size(file),
                     fs::last_write_time(file).time_since_epoch().count());
}

fs::path user_path(const std::string& typed, const fs::path& base) {
  const auto home = environment_variable("HOME");
  if (home && (typed == "~" || typed.starts_with("~/"))) return *home + typed.substr(1);
  return fs::absolute(base / typed).lexically_normal();
}

std::optional<std::string> environment_variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  fs::create_directories(parent);
  std::string name = fs::absolute(parent / "matrix-XXXXXX");
  if (::mkdtemp(name.data()) == nullptr) {
    throw EnvironmentError("cannot make a folder in {}: {}", parent.string(), std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_tree(path_, ignored);
}

}  // namespace matrix::inline core
