// A package index of static files, as PEP 503 describes it.
#pragma once

#include "core/system/files.hpp"

namespace matrix::package {

// Writes FOLDER/PLACE/index.html, with a link to every file in the folder whose name fits the regular
// expression. So it lists the wheels of earlier splits into that folder too.
void write_project_page(const fs::path& folder, const fs::path& place, const std::string& pattern);

}  // namespace matrix::package
