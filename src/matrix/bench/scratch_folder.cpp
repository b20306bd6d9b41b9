#include "matrix/bench/scratch_folder.hpp"

#include <algorithm>

#include "core/system/remove_tree.hpp"

namespace matrix::bench {

ScratchFolder::ScratchFolder(const BuiltCell& cell) {
  constexpr uint64_t most_bytes_to_copy = 32'000'000;
  // A library under two names must stay one file, or it would be loaded twice.
  std::map<fs::path, fs::path> copies;
  for (const auto& from : {cell.library_folder, cell.tools_folder}) {
    if (!fs::exists(from)) continue;
    for (const auto& entry :
         fs::recursive_directory_iterator(from, fs::directory_options::follow_directory_symlink)) {
      const fs::path place = folder_ / entry.path().lexically_relative(from);
      if (!entry.is_regular_file() || fs::exists(place) || place.parent_path() == folder_ / unshipped_folder)
        continue;
      const fs::path original = fs::canonical(entry);
      stamps_[original] = file_stamp(original);
      fs::create_directories(place.parent_path());
      if (copies.contains(original)) {
        fs::create_symlink(copies.at(original), place);
      } else if (entry.file_size() > most_bytes_to_copy) {
        fs::create_symlink(original, place);
      } else {
        fs::copy_file(original, copies[original] = place);
      }
    }
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  remove_tree(path(), ignored);
}

std::string ScratchFolder::changed_original() const {
  const auto changed = std::ranges::find_if(stamps_, [](const auto& each) {
    return !fs::exists(each.first) || file_stamp(each.first) != each.second;
  });
  return changed == stamps_.end() ? "" : changed->first.filename().string();
}

}  // namespace matrix::bench
