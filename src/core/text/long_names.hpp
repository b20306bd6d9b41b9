#pragma once

#include <string>
#include <vector>

namespace matrix::inline core {

// Cuts each name to about `bytes`, with "…" for what goes. The places where a name first differs from each of
// the others stay, so names that differ still do.
std::vector<std::string> cut_where_alike(const std::vector<std::string>& names, size_t bytes);

}  // namespace matrix::inline core
