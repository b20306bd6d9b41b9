// The bounds of a valid case, for whatever reads or makes one.
#pragma once

#include "core/suite/suite.hpp"

namespace matrix::inline core {

// The runner's fixed room for them.
inline constexpr size_t most_knobs = 64;
// No GPU holds this many, and products of sizes stay far from overflow below it.
inline constexpr double most_elements = 0x1p44;
// A key carries its score times √head_size, which fp16 must hold.
inline constexpr double largest_score = 1000;
inline constexpr int64_t largest_head = 4096;
inline constexpr int64_t last_rnn_algorithm = 3;

constexpr int64_t last_legacy_algorithm(Pass pass) {
  return pass == Pass::fwd ? 7 : pass == Pass::dgrad ? 5 : 6;
}

}  // namespace matrix::inline core
