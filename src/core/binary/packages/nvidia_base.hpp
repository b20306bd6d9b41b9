// NVIDIA's container licence lets a derived image be passed on if it holds the whole of NVIDIA's.
#pragma once

#include "core/formats/json.hpp"

namespace matrix::binary {

// How many of the lowest layers come from an image of NVIDIA's; 0 if it is built on none. No image records
// where its base ends, so this goes by the history in its configuration, and errs on the side of more.
// `layers` has the names of each layer's files.
size_t nvidia_base_layers(const Json& config, const std::vector<std::vector<std::string_view>>& layers);

}  // namespace matrix::binary
