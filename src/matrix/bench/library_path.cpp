#include "matrix/bench/library_path.hpp"

#include <set>
#include <utility>

#include <fmt/format.h>

#include "core/text/strings.hpp"

namespace matrix::bench {

namespace {

// The loader splits its path at the first two, and expands the third. It has no way to quote them.
bool can_be_on_path(const fs::path& folder) {
  return folder.string().find_first_of(":;$") == std::string::npos;
}

}  // namespace

LibraryPath::LibraryPath(const BuiltCell& cell, const Backend& backend)
    : dropped_(can_be_on_path(fs::absolute(fs::temp_directory_path())) ? fs::temp_directory_path() : "/tmp"),
      folders_{fs::absolute(cell.library_folder), dropped_.path(), fs::absolute(cell.tools_folder)} {
  // The loader gives up at the first file of the right name, so an empty one keeps it from going on to the
  // system's copy.
  for (const fs::path name : cell.dropped) write_file(dropped_ / name.filename(), "");
  std::set<fs::path> readable;
  for (fs::path& folder : folders_) {
    readable.insert(folder);
    for (const fs::path& file : list_folder(folder)) {
      if (fs::is_symlink(file)) readable.insert(fs::weakly_canonical(file).parent_path());
    }
    if (!can_be_on_path(folder)) {
      const fs::path alias = dropped_ / fmt::format(".{}", value_.size());
      fs::create_directory_symlink(std::exchange(folder, alias), alias);
    }
    value_ += (value_.empty() ? "" : ":") + folder.string();
  }
  readable_.assign(readable.begin(), readable.end());
  // On some hosts the driver's own libraries are found only this way.
  const std::string inherited = environment_variable("LD_LIBRARY_PATH").value_or("");
  if (!inherited.empty() && backend.name() == "host") value_ += ":" + inherited;
}

std::string LibraryPath::shareable(const std::string& text) const {
  std::string shared = replace_all(text, "file too short", "dropped from this cell, or damaged");
  for (const fs::path& folder : folders_) shared = replace_all(shared, (folder / "").string(), "");
  return shared;
}

}  // namespace matrix::bench
