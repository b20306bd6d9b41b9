#pragma once

#include "ci/history/trends.hpp"

namespace matrix::ci {

std::string trends_text(const Trends& trends, bool markdown);

}  // namespace matrix::ci
