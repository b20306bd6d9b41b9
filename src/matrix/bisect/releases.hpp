// The releases that lie between two, among those that the registries and this machine have.
#pragma once

#include "matrix/pipeline/pipeline.hpp"

namespace matrix::bisect {

struct Range {
  std::string axis;
  std::string good;
  std::string bad;
};

// "cudnn=9.1..9.19".
Range parse_range(const std::string& typed);

// For CUDA and cuDNN. Any other axis is a library's wheel, or a Python package of that name.
std::optional<plan::Component> component_of(const std::string& axis);

// From the good end to the bad one. A short version stands for its newest release. `notes` gets each source
// that could not be asked.
std::vector<std::string> releases_in(const Range& range, int cuda_major, const pipeline::PlanOptions& options,
                                     const Store& store, std::vector<std::string>& notes);

}  // namespace matrix::bisect
