// Phrases that the report's sentences and tables share. page/format.js words figures in the same way.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/gpu/arch.hpp"
#include "core/results/results.hpp"
#include "core/text/strings.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {

// The axes with more than one value, in the matrix's order; all of them if none varies.
std::vector<std::string> varying_axes(const Results& results);

// "cuda 11.8, link static", from those of `names` that `axes` has.
std::string axes_phrase(const Axes& axes, std::span<const std::string> names);
// The values of `axes` that `other` does not share.
Axes axes_apart(const Axes& axes, const Axes& other);

// Those that lose kernels, oldest first.
std::vector<std::string> architectures_with_losses(const Coverage& coverage);
// "642 kernels for T4 (sm_75)", or "699 kernels (642 for T4 and 57 for B200)".
std::string lost_phrase(const Coverage& coverage);

}  // namespace matrix::inline core
