// The one line of a build's output that says why it failed.
#pragma once

#include <string>

#include "core/system/process.hpp"

namespace matrix::builder {

// `output` is all that the program printed, on both streams.
std::string failure_of(const std::string& program, const ProcessResult& result, const std::string& output);

}  // namespace matrix::builder
