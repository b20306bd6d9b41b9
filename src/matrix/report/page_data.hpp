// The results, reshaped for the page. Each block is unpacked only when a view asks for it, and a value that
// many cells repeat, such as a vendor's library or a kernel's name, is stored once. page/data.js reads them.
#pragma once

#include <map>
#include <string>

#include "core/formats/json.hpp"
#include "matrix/recommend/recommendation.hpp"

namespace matrix::report {

// By block name.
std::map<std::string, Json> page_data(const Results& results, const recommend::Goal& goal);

}  // namespace matrix::report
