// The ways in which two programs can run one operation differently.
#pragma once

#include <array>
#include <string>

#include "core/suite/suite.hpp"

namespace matrix::logs {

enum class Factor {
  batch,
  size,
  orientation,
  layout,
  dtype,
  compute,
  math,
  flip,
  api,
  dropout,
  workspace,
  algorithm,
  fusion,
  beta,
  mask
};
constexpr auto enum_names(Factor /*unused*/) {
  return std::array{"batch", "size",    "orientation", "layout",    "dtype",  "compute", "math", "flip",
                    "api",   "dropout", "workspace",   "algorithm", "fusion", "beta",    "mask"};
}

// Those that a case can take from another by themselves. The algorithm follows from all of these.
inline constexpr std::array settings{Factor::batch, Factor::size,    Factor::orientation, Factor::layout,
                                     Factor::dtype, Factor::compute, Factor::math,        Factor::flip,
                                     Factor::api,   Factor::dropout, Factor::workspace,   Factor::beta,
                                     Factor::mask};

// For a sentence: "the workspace cap".
std::string factor_title(Factor factor);

// In words.
std::string factor_value(const Case& work, Factor factor);

// `work` with one of `settings` as `other` has it. The two must have one pairing_key().
Case with_factor(Case work, const Case& other, Factor factor);

// Equal for operations that are the same layer, at any batch and input size, in any arithmetic. A dimension
// in which nothing happens does not count, so H×1 equals 1×W.
std::vector<int64_t> pairing_key(const Case& work);

// Grows as the arithmetic does, among cases with one pairing_key().
double amount_of_work(const Case& work);

// The cases of a comparison are named OPERATION/first and OPERATION/second, as logged; then with "+search",
// free to choose their algorithm; and with "+FACTOR", as free, and with that factor from the other log.
inline constexpr std::array side_names{"first", "second"};
inline constexpr const char* free_suffix = "+search";

// A change of time within this factor is not worth naming.
inline constexpr double notable_ratio = 1.1;

}  // namespace matrix::logs
