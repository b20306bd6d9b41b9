#pragma once

#include "ci/history/trends.hpp"

namespace matrix::ci {

// `file` is the history's, for the command to run next.
std::string trends_text(const Trends& trends, bool markdown, const std::string& file = "");

}  // namespace matrix::ci
