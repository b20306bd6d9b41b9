// What the tracer adds to its log (protocol.hpp) when it is asked which calls launched the kernels:
//   call NANOSECONDS OUTER INNER   kernel time under these functions of cuDNN or cuBLAS, which may be the
//   same graph                          a CUDA graph was launched, and its kernels have no caller
#pragma once

#include <string_view>

namespace matrix::tracer {

inline constexpr const char* calls_variable = "MATRIX_TRACE_CALLS";

// In cuBLASLt's log, the first follows the thread's id. The tracer writes the second over it where the caller
// was cuDNN, which no log would tell.
inline constexpr std::string_view product_mark = "][Trace][";
inline constexpr std::string_view nested_product_mark = "][cuDNN][";
static_assert(product_mark.size() == nested_product_mark.size());

}  // namespace matrix::tracer
