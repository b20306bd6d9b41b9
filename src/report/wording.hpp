// Phrases that the report's sentences and tables share. page/format.js words figures in the same way.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/arch.hpp"
#include "model/results.hpp"

namespace matrix {

// The axes with more than one value, in the matrix's order; all of them if none varies.
std::vector<std::string> varying_axes(const Results& results);

// "cuda 11.8, link static", from those of `names` that `axes` has.
std::string axes_phrase(const Axes& axes, const std::vector<std::string>& names);
// The values of `axes` that `other` does not share.
Axes axes_apart(const Axes& axes, const Axes& other);

// "a, b and c", or "a, b and 7 more".
std::string listed(const std::vector<std::string>& words, size_t at_most = 4);

// At most that many bytes, cut at a character's start, and then "…".
std::string shortened(const std::string& text, size_t bytes);

// "+3.1%", "-12.0%", or from twice the time upwards "7.81×".
std::string format_ratio(double ratio);
// "+3.1% (+2.5% to +3.8%)".
std::string format_interval(double ratio, double low, double high);

// Empty for a key of the results that is no architecture, such as "host".
std::optional<Arch> architecture_named(std::string_view name);
// The names that are architectures, such as "sm_75", oldest first.
std::vector<std::string> by_architecture(std::vector<std::string> names);
// Those that lose kernels, oldest first.
std::vector<std::string> architectures_with_losses(const Coverage& coverage);
// "642 sm_75 kernels", or "756 kernels (642 sm_75, 57 sm_100 and 57 sm_120)".
std::string lost_phrase(const Coverage& coverage);

}  // namespace matrix
