// A project's files: the copy of its source that cells are built from, and what a build leaves behind.
#pragma once

#include "core/system/store.hpp"
#include "matrix/plan/project_spec.hpp"

namespace matrix::builder {

// A copy in the store, named by its content, so that an edit during a run cannot reach only some cells. It
// leaves out what would rebuild every cell for nothing: `matrix_file`, reports, CMake's build folders and
// .git. `out` is the folder that this run's reports will go to.
fs::path stored_source(Store& store, const plan::ProjectSpec& project, const fs::path& matrix_file,
                       const fs::path& out = {});

// A binary or a package: what a build may have left in the source.
bool is_build_product(const fs::path& file);

// Copies the stored source. All files get one time before `now`, and what a build may have made an older one,
// so that `make` takes none of that for up to date.
void copy_for_build(const fs::path& source, const fs::path& work, const std::vector<std::string>& artifacts,
                    fs::file_time_type now);

// The files and folders below `root` that match, in the patterns' order. What is within a matched folder is
// not listed. Throws if a pattern matches nothing, or two different files have one name. `key` names the
// list.
std::vector<fs::path> find_matches(const fs::path& root, const std::vector<std::string>& patterns,
                                   std::string_view key);

}  // namespace matrix::builder
