// Everything that is slow to get or to make lives in the store, named by a hash of its inputs.
//
// An entry is made in place, and its manifest is written last: a folder without one is never trusted. Two
// locks guard each entry. Whoever makes it holds the first, so that others wait instead of repeating the
// work; whoever uses it shares the second until they exit, so that `gc` leaves it alone.
//
// The kernel searches all of a file's locks for each new one. So entries share a fixed number of that second
// lock, and `gc` may spare a few entries beside those that a running job uses.
#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/formats/json.hpp"
#include "core/system/files.hpp"

namespace matrix::inline core {

struct Recipe {
  // The store's subfolder: "packages", "payloads".
  std::string kind;
  // What this is, whatever its inputs: "cuda11.8-cudnn8.9.7-static".
  std::string label;
  // Readable, so that two recipes can be compared: {"linker", "GNU ld 2.40"}.
  std::map<std::string, std::string> inputs;
};

struct Collected {
  uint64_t removed_entries = 0;
  uint64_t removed_bytes = 0;
  uint64_t kept_bytes = 0;
  // The part of `kept_bytes` that would have gone, had no running job been using it.
  uint64_t in_use_bytes = 0;
};

class Store {
 public:
  // $MATRIX_CACHE, else $XDG_CACHE_HOME/matrix.
  static fs::path default_root();

  explicit Store(const fs::path& root = default_root());
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  const fs::path& root() const { return root_; }
  // Whether the entry was finished; it does not check the files.
  bool has(const Recipe& recipe) const;

  // The entry's folder. Calls `make` on the empty folder unless a sound entry is there. Thread-safe.
  fs::path obtain(const Recipe& recipe, const std::function<void(const fs::path&)>& make);

  // Removes an entry that no thread of this run needs any more, unless another run is using it.
  void discard(const fs::path& entry);

  template <typename Compute>
  auto remember(const Recipe& recipe, const Compute& compute) {
    const auto save = [&](const fs::path& folder) {
      write_json(folder / "value.json", as_json(compute()), -1);
    };
    return from_json<decltype(compute())>(read_json(obtain(recipe, save) / "value.json"));
  }

  // Where the making of an entry may keep a download for the next attempt to resume.
  fs::path download_folder(const fs::path& entry) const { return root_ / "downloads" / entry.filename(); }

  // Removes unfinished entries, then the least recently used, until the store fits.
  Collected collect_garbage(uint64_t max_bytes, bool dry_run) const;

 private:
  fs::path folder_of(const Recipe& recipe) const;
  void make_entry(const Recipe& recipe, const std::function<void(const fs::path&)>& make) const;

  fs::path root_;
  bool writable_ = false;
  std::optional<FileDescriptor> use_locks_;
  std::mutex mutex_;
  std::set<fs::path> checked_;
  // For each lock of use that this run holds, the entries that need it.
  std::map<off_t, std::set<fs::path>> in_use_;
};

// As a recipe's input: changes when one of the files does.
std::string stamps_of(const std::vector<fs::path>& files);

// For what this program works out from these files. Another build of it may work that out differently, so the
// program is among the inputs.
Recipe measure_of(const std::string& what, const std::vector<fs::path>& files, const Json& settings = {});

}  // namespace matrix::inline core
