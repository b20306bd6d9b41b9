#include "core/system/store.hpp"

#include <cstring>

#include <fcntl.h>
#include <fmt/ranges.h>
#include <libdeflate.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/system/assets.hpp"
#include "core/system/hash.hpp"
#include "core/system/interrupt.hpp"
#include "core/system/mapped_file.hpp"
#include "core/system/remove_tree.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

constexpr int store_format = 1;
constexpr const char* manifest_name = ".entry.json";
constexpr size_t hash_digits = 16;
constexpr off_t use_lock_count = 4096;

struct StoredFile {
  std::string name;
  uint64_t bytes = 0;
  int64_t modified_ns = 0;
  uint32_t crc32 = 0;
  // Set for a symbolic link.
  std::optional<std::string> target;
};

struct Manifest {
  int format = 0;
  std::map<std::string, std::string> inputs;
  std::vector<StoredFile> files;
};

enum class Lock { making, use };

// Each lock is one byte of one file. The locks of use come first.
off_t byte_of(const fs::path& entry, Lock lock) {
  const off_t hash = std::stoll(sha256(entry.filename().string()).substr(0, 14), nullptr, 16);
  return lock == Lock::use ? hash % use_lock_count : use_lock_count + hash;
}

// Locks on an open file description work between threads as well.
bool try_lock(const FileDescriptor& file, const fs::path& entry, Lock lock, short type) {
  flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = byte_of(entry, lock), .l_len = 1};
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno == EAGAIN || errno == EACCES) return false;
  throw EnvironmentError("{}: cannot be locked: {}", entry.string(), std::strerror(errno));
}

void wait_for_lock(const FileDescriptor& file, const fs::path& entry, Lock lock, short type) {
  while (!try_lock(file, entry, lock, type)) sleep_unless_interrupted(0.02);
}

uint32_t crc32_of(const fs::path& file) {
  const MappedFile mapped(file);
  return libdeflate_crc32(0, mapped.bytes().data(), mapped.bytes().size());
}

// All but the checksum; nothing if the file is gone.
std::optional<StoredFile> look_at(const fs::path& folder, const std::string& name) {
  struct stat status{};
  if (lstat((folder / name).c_str(), &status) != 0) return std::nullopt;
  if (S_ISLNK(status.st_mode)) return StoredFile{.name = name, .target = fs::read_symlink(folder / name)};
  return StoredFile{name, static_cast<uint64_t>(status.st_size),
                    status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

void write_manifest(const fs::path& folder, const Recipe& recipe) {
  Manifest manifest{store_format, recipe.inputs};
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    throw_if_interrupted();
    if (!entry.is_symlink() && !entry.is_regular_file()) continue;
    auto& file = manifest.files.emplace_back(*look_at(folder, entry.path().lexically_relative(folder)));
    if (!file.target) file.crc32 = crc32_of(entry.path());
  }
  write_json(folder / manifest_name, as_json(manifest), -1);
}

// Empty if the entry is sound. A file is read again only if its time has changed, as after a copy.
std::string damage_in(const fs::path& folder) {
  try {
    const auto manifest = from_json<Manifest>(read_json(folder / manifest_name));
    if (manifest.format != store_format) return "its manifest has another format";
    for (const auto& file : manifest.files) {
      const auto found = look_at(folder, file.name);
      if (!found) return file.name + " is missing";
      const bool same =
          found->bytes == file.bytes && found->target == file.target &&
          (found->modified_ns == file.modified_ns || crc32_of(folder / file.name) == file.crc32);
      if (!same) return file.name + " has changed";
    }
    return "";
  } catch (const InputError&) {
    return "its manifest cannot be read";
  }
}

std::string label_of(const fs::path& entry) {
  const std::string name = entry.filename();
  return name.substr(0, name.rfind('-'));
}

// MATRIX_CACHE may name a folder that holds other things too. What has no manifest is the store's own only
// while this mark is there; it covers the entry's downloads too.
fs::path unfinished_mark(const fs::path& entry) {
  return entry.parent_path().parent_path() / ".unfinished" / entry.filename();
}

// A link to the entry that was last made with the same label, so that finding it takes no listing.
fs::path latest_link(const fs::path& entry) {
  return entry.parent_path().parent_path() / ".latest" /
         entry.parent_path().filename().concat("-" + label_of(entry));
}

void mark_unfinished(const fs::path& entry) {
  fs::create_directories(unfinished_mark(entry).parent_path());
  const FileDescriptor mark(unfinished_mark(entry), O_WRONLY | O_CREAT);
}

void mark_finished(const fs::path& entry) {
  // Another run may be making the same label, and either link will do.
  std::error_code ignored;
  const fs::path link = latest_link(entry);
  fs::create_directories(link.parent_path(), ignored);
  fs::remove(link, ignored);
  fs::create_symlink(entry.lexically_relative(link.parent_path()), link, ignored);
  fs::remove(unfinished_mark(entry), ignored);
}

// How the recipe differs from the last one of its label; empty if there was none.
std::vector<std::string> changed_inputs(const fs::path& folder, const Recipe& recipe) {
  std::vector<std::string> changed;
  try {
    if (!fs::exists(latest_link(folder))) return {};
    auto earlier = from_json<Manifest>(read_json(latest_link(folder) / manifest_name)).inputs;
    for (const auto& [name, value] : recipe.inputs) {
      if (earlier[name] != value) changed.push_back(name);
    }
  } catch (const InputError&) {
    return {};
  }
  return changed;
}

uint64_t bytes_below(const fs::path& folder) {
  uint64_t bytes = 0;
  std::error_code changed;
  for (fs::recursive_directory_iterator entry(folder, changed), end; entry != end; entry.increment(changed)) {
    if (const auto file = entry->is_directory(changed) ? std::nullopt : look_at("", entry->path()))
      bytes += file->bytes;
  }
  return bytes;
}

// Leaves the mark of an unfinished entry.
void remove_entry(const fs::path& entry) {
  mark_unfinished(entry);
  fs::remove(entry / manifest_name);
  remove_tree(entry);
  if (!fs::exists(latest_link(entry))) fs::remove(latest_link(entry));
}

bool holds_bytes(const fs::path& folder) {
  return std::ranges::any_of(list_folder(folder), [](const fs::path& file) { return !fs::is_empty(file); });
}

}  // namespace

fs::path Store::default_root() {
  if (const auto root = environment_variable("MATRIX_CACHE")) return user_path(*root, fs::current_path());
  if (const auto cache = environment_variable("XDG_CACHE_HOME")) return fs::path(*cache) / "matrix";
  if (const auto home = environment_variable("HOME")) return fs::path(*home) / ".cache/matrix";
  throw EnvironmentError("no place for the store: set MATRIX_CACHE");
}

Store::Store(const fs::path& root) {
  std::error_code error;
  fs::create_directories(root, error);
  root_ = fs::canonical(root, error);
  if (error || !fs::is_directory(root_)) {
    throw EnvironmentError("the store {} cannot be made; set MATRIX_CACHE to a folder that you can write",
                           root.string());
  }
  writable_ = access(root_.c_str(), W_OK) == 0;
  if (writable_ || fs::exists(root_ / "locks"))
    use_locks_.emplace(root_ / "locks", writable_ ? O_RDWR | O_CREAT : O_RDONLY);
}

fs::path Store::folder_of(const Recipe& recipe) const {
  constexpr size_t longest = 120;
  const std::string label = safe_file_name(recipe.label.substr(0, longest));
  const std::string key = json_text(Json{recipe.kind, recipe.label, as_json(recipe.inputs)}, -1);
  return root_ / recipe.kind / (label + "-" + sha256(key).substr(0, hash_digits));
}

bool Store::has(const Recipe& recipe) const {
  return fs::exists(folder_of(recipe) / manifest_name);
}

fs::path Store::obtain(const Recipe& recipe, const std::function<void(const fs::path&)>& make) {
  fs::path folder = folder_of(recipe);
  {
    const std::scoped_lock lock(mutex_);
    if (checked_.contains(folder)) return folder;
    in_use_[byte_of(folder, Lock::use)].insert(folder);
  }
  if (use_locks_) wait_for_lock(*use_locks_, folder, Lock::use, F_RDLCK);
  std::optional<FileDescriptor> making;
  if (writable_) wait_for_lock(making.emplace(root_ / "locks", O_RDWR), folder, Lock::making, F_WRLCK);
  if (const std::scoped_lock lock(mutex_); checked_.contains(folder)) return folder;

  if (!has(recipe)) {
    make_entry(recipe, make);
  } else if (const std::string damage = damage_in(folder); !damage.empty()) {
    spdlog::warn("the store entry {} is damaged ({}); making it again", folder.string(), damage);
    make_entry(recipe, make);
  } else if (writable_) {
    std::error_code not_the_owner;
    fs::last_write_time(folder / manifest_name, fs::file_time_type::clock::now(), not_the_owner);
  }
  const std::scoped_lock lock(mutex_);
  checked_.insert(folder);
  return folder;
}

void Store::discard(const fs::path& entry) {
  if (!writable_) return;
  std::unique_lock lock(mutex_);
  checked_.erase(entry);
  std::set<fs::path>& sharers = in_use_[byte_of(entry, Lock::use)];
  sharers.erase(entry);
  if (!sharers.empty()) return;
  try_lock(use_locks_.value(), entry, Lock::use, F_UNLCK);
  lock.unlock();
  const FileDescriptor brief_locks(root_ / "locks", O_RDWR);
  if (!try_lock(brief_locks, entry, Lock::use, F_WRLCK)) return;
  remove_entry(entry);
  fs::remove(unfinished_mark(entry));
}

void Store::make_entry(const Recipe& recipe, const std::function<void(const fs::path&)>& make) const {
  if (!writable_) {
    throw EnvironmentError(
        "the store {} is read-only and lacks what this needs; set MATRIX_CACHE to a folder that you can "
        "write",
        root_.string());
  }
  const fs::path folder = folder_of(recipe);
  if (const auto changed = changed_inputs(folder, recipe); !changed.empty()) {
    spdlog::log(recipe.kind == "payloads" ? spdlog::level::info : spdlog::level::debug,
                "{}/{} is rebuilt: its {} changed", recipe.kind, recipe.label, fmt::join(changed, " and "));
  }
  std::error_code ignored;
  try {
    mark_unfinished(folder);
    fs::remove(folder / manifest_name);
    remove_tree(folder);
    fs::create_directories(folder);
    make(folder);
    write_manifest(folder, recipe);
  } catch (const Interrupted&) {
    remove_tree(folder, ignored);
    throw;
  } catch (const std::exception& error) {
    const bool full =
        fs::space(root_, ignored).available < 1'000'000 || contains(error.what(), std::strerror(ENOSPC));
    remove_tree(folder, ignored);
    // What a broken link did deliver is worth resuming.
    const bool resumable = !full && dynamic_cast<const EnvironmentError*>(&error) != nullptr &&
                           holds_bytes(download_folder(folder));
    if (!resumable) {
      remove_tree(download_folder(folder), ignored);
      if (!fs::exists(folder, ignored)) fs::remove(unfinished_mark(folder), ignored);
    }
    if (!full) throw;
    throw EnvironmentError(
        "the disk of the store {} is full; run 'matrix gc', or set MATRIX_CACHE to a larger one",
        root_.string());
  }
  remove_tree(download_folder(folder), ignored);
  mark_finished(folder);
}

Collected Store::collect_garbage(uint64_t max_bytes, bool dry_run) const {
  if (!writable_) throw EnvironmentError("the store {} is read-only", root_.string());
  struct Entry {
    // The earliest possible for an unfinished entry.
    fs::file_time_type last_use;
    fs::path folder;
    uint64_t bytes;
  };
  std::vector<Entry> entries;
  Collected collected;
  for (const auto& kind : list_folder(root_)) {
    if (fs::is_symlink(kind) || !fs::is_directory(kind) || kind.filename().string().starts_with('.'))
      continue;
    for (const auto& folder : list_folder(kind)) {
      std::error_code not_ours;
      if (!fs::exists(folder / manifest_name, not_ours) && !fs::exists(unfinished_mark(folder), not_ours))
        continue;
      std::error_code unfinished;
      entries.push_back(
          {fs::last_write_time(folder / manifest_name, unfinished), folder, bytes_below(folder)});
      collected.kept_bytes += entries.back().bytes;
    }
  }
  std::ranges::stable_sort(entries, {}, &Entry::last_use);
  std::map<fs::path, int> left;
  for (const auto& entry : entries) ++left[entry.folder.filename()];
  for (const auto& entry : entries) {
    throw_if_interrupted();
    const bool finished = entry.last_use != fs::file_time_type::min();
    if (finished && collected.kept_bytes <= max_bytes) break;
    const FileDescriptor lock(root_ / "locks", O_RDWR);
    if (!try_lock(lock, entry.folder, Lock::use, F_WRLCK)) {
      collected.in_use_bytes += entry.bytes;
      continue;
    }
    if (!dry_run) {
      remove_entry(entry.folder);
      // An entry and its downloads share the mark.
      if (--left[entry.folder.filename()] == 0) fs::remove(unfinished_mark(entry.folder));
    }
    ++collected.removed_entries;
    collected.removed_bytes += entry.bytes;
    collected.kept_bytes -= entry.bytes;
  }
  return collected;
}

std::string stamps_of(const std::vector<fs::path>& files) {
  std::string stamps;
  for (const auto& file : files) stamps += file_stamp(file) + "\n";
  return stamps;
}

Recipe measure_of(const std::string& what, const std::vector<fs::path>& files, const Json& settings) {
  static const std::string program = fmt::format("{} {:08x}", matrix_version(), crc32_of(matrix_path()));
  return {"measures",
          what,
          {{"driver", program}, {"files", stamps_of(files)}, {"settings", json_text(settings, -1)}}};
}

}  // namespace matrix::inline core
