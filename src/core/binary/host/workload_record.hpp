#pragma once

#include <string_view>

namespace matrix::binary {

// `prune --workload` adds this section to each file that it keeps. It holds a sentence that names the
// workload.
inline constexpr std::string_view workload_section = ".matrix.workload";

}  // namespace matrix::binary
