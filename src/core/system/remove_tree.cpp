#include "core/system/remove_tree.hpp"

#include "core/system/files.hpp"

namespace matrix::inline core {
namespace {

void open_up(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(fs::symlink_status(folder, ignored))) return;
  fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored))
    open_up(entry->path());
}

}  // namespace

void remove_tree(const fs::path& path, std::error_code& error) {
  fs::remove_all(path, error);
  if (error != std::errc::permission_denied) return;
  open_up(path);
  fs::remove_all(path, error);
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  remove_tree(path, error);
  if (error) throw fs::filesystem_error("cannot remove", path, error);
}

}  // namespace matrix::inline core
