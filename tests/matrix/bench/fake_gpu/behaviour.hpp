#pragma once

#include <cstddef>

namespace fake_gpu {

constexpr size_t memory_bytes = size_t{256} << 20;

// A convolution has three algorithms, in this order. Without libcudnn_heuristic only the last is offered.
constexpr size_t first_choice_workspace = size_t{40} << 20;
constexpr double first_choice_us = 100;
constexpr double best_us = 50;
constexpr double fallback_us = 800;

// What a GEMM does, by its `k`. Any other `k` is computed rightly, in `m` microseconds.
enum Misbehaviour {
  crashes = 101,
  hangs,
  is_unsupported,
  errs_in_last_element,
  writes_nothing,
  errs_when_timed
};

// What attention does, by its key length. The first three are off by a fifth.
enum AttentionFault { errs_in_dq = 31, errs_in_dk, errs_in_dv, overflows_once, ignores_mask };
constexpr double compile_seconds = 0.25;

}  // namespace fake_gpu

// Moves the clock that events read, and shows in a trace. Each launch takes $FAKE_LAUNCH_US longer, and every
// fourth $FAKE_FOURTH_LAUNCH_US too. $FAKE_KERNEL_PREFIX goes before the name. A kernel's first launch takes
// $FAKE_LOADING_US more. Each time is added to the file $FAKE_LAUNCH_LOG.
extern "C" void fake_gpu_launch(const char* kernel, double microseconds);
