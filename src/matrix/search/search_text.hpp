#pragma once

#include "matrix/search/search_result.hpp"

namespace matrix::search {

std::string search_text(const SearchResult& result);

}  // namespace matrix::search
