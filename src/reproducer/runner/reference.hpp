// The right answers, in double precision on the CPU, one output element at a time.
#pragma once

#include <numeric>
#include <vector>

#include "interface.hpp"
#include "runner/values.hpp"

namespace reproducer {

// Sets the three shapes of a convolution whose padding, stride, dilation and layout are set.
void set_shapes(Convolution& conv, const std::array<int64_t, 5>& input, const std::array<int64_t, 5>& filter);

// With a padding mask, the sequences shorten evenly from nearly the full length to half of it.
int64_t real_length(const Attention& attention, const HeadShape& shape, int64_t sequence);

// For a convolution or a GEMM: the element at this place in the memory of the pass's result.
double expected_element(const Problem& problem, const Inputs& inputs, int64_t index);
// How many products are summed into one element, away from the edges.
int64_t terms_per_element(const Problem& problem);

// The error allowed in a sum of `terms` products, as a share of such a sum's typical size. A wrong element is
// typically off by 1.4 of that size.
double relative_tolerance(const Problem& problem, int64_t terms);

inline double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// By layer, direction and gate, as PayloadTable::rnn_gate counts them.
using RnnLayout = std::vector<GateOffsets>;

// One sequence of the batch, from a zero state and without dropout. Both are laid out step by step.
std::vector<double> rnn_output(const Rnn& rnn, const Pattern& weights, const RnnLayout& layout,
                               std::vector<double> input);

}  // namespace reproducer
