// Every source lays its files out differently. They are all brought into one layout: include/, lib/, bin/
// and nvvm/, holding only what a cell may need.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/gpu/nvidia_libraries.hpp"
#include "core/system/files.hpp"
#include "core/text/version.hpp"
#include "matrix/plan/source_spec.hpp"

namespace matrix::provision {

// Names in that layout, to the files on this machine.
using FileMap = std::map<std::string, fs::path>;

// Where a file of a package belongs; nothing if it is not needed. The answer never leaves the layout. When it
// changes for a package in the store, the table's `layout` must too.
std::optional<std::string> place_of(plan::Component component, const std::string& name);

// The files of an installed copy. The folder may also be the one that a tarball was unpacked in.
FileMap files_in_folder(plan::Component component, const fs::path& folder);

// Whether the place is that of a library which is had only on request, and is not among those.
bool is_unrequested(const std::string& place, const std::set<std::string>& requested);
// Leaves out the libraries that are had only on request, but for those.
void keep_requested(FileMap& files, const std::set<std::string>& requested);

// For a file of the user's. Unlike its size and its time, this cannot be kept through a change.
std::string change_stamp(const fs::path& file);

// The library that every copy of a component has.
const NvidiaLibrary& main_library(plan::Component component);

// From the headers: 11.8, or 8.0.5. No parts if they are not there.
Version header_version(plan::Component component, const FileMap& files);

struct Installed {
  Version version;
  fs::path folder;
};

// The copies on this machine that have headers and libraries, oldest first, one for each version.
std::vector<Installed> find_installed(plan::Component component);

}  // namespace matrix::provision
