// Convolution and GEMM in fp32 on the CPU, and attention in bf16. It scatters every product where the
// runner's reference gathers the products of one element, so each checks the other.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

#include "behaviour.hpp"
#include "interface.hpp"

namespace reproducer {

struct FakeAlgorithm {
  const char* name;
  size_t workspace_bytes;
  double microseconds;
};

class Operation {
 public:
  Problem problem;
  std::vector<FakeAlgorithm> algorithms;
  FakeAlgorithm chosen{};
  int runs = 0;
};

namespace {

// So that a runner which takes an index for a key fails.
constexpr int first_key = 100;

using Place = std::array<int64_t, 5>;

Place place_of(int64_t number, const Shape& shape) {
  Place place{};
  for (size_t axis = 5; axis-- > 0; number /= shape.sizes[axis]) place[axis] = number % shape.sizes[axis];
  return place;
}

float& at(void* tensor, const Shape& shape, const Place& place) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < 5; ++axis) offset += place[axis] * shape.strides[axis];
  return static_cast<float*>(tensor)[offset];
}

void convolve(const Convolution& conv, Pass pass, const Buffers& data) {
  if (pass == Pass::fwd) std::fill_n(static_cast<float*>(data.y), conv.output.elements(), 0);
  if (pass == Pass::dgrad) std::fill_n(static_cast<float*>(data.dx), conv.input.elements(), 0);
  if (pass == Pass::wgrad) std::fill_n(static_cast<float*>(data.dw), conv.filter.elements(), 0);
  const int64_t per_output = conv.filter.elements() / conv.filter.sizes[0];
  for (int64_t product = 0; product < conv.output.elements() * per_output; ++product) {
    const Place y = place_of(product / per_output, conv.output);
    const Place w = place_of(y[1] * per_output + product % per_output, conv.filter);
    Place x{y[0], y[1] * conv.groups / conv.filter.sizes[0] * conv.filter.sizes[1] + w[1]};
    bool inside = true;
    for (size_t i = 2; i < 5; ++i) {
      const int64_t tap = conv.flip ? conv.filter.sizes[i] - 1 - w[i] : w[i];
      x[i] = y[i] * conv.stride[i - 2] + tap * conv.dilation[i - 2] - conv.pad[i - 2];
      inside = inside && x[i] >= 0 && x[i] < conv.input.sizes[i];
    }
    if (!inside) continue;
    if (pass == Pass::fwd)
      at(data.y, conv.output, y) += at(data.x, conv.input, x) * at(data.w, conv.filter, w);
    if (pass == Pass::dgrad)
      at(data.dx, conv.input, x) += at(data.dy, conv.output, y) * at(data.w, conv.filter, w);
    if (pass == Pass::wgrad)
      at(data.dw, conv.filter, w) += at(data.dy, conv.output, y) * at(data.x, conv.input, x);
  }
}

void multiply(const Gemm& gemm, const Buffers& data) {
  const auto* a = static_cast<const float*>(data.x);
  const auto* b = static_cast<const float*>(data.w);
  auto* c = static_cast<float*>(data.y);
  std::fill_n(c, gemm.m * gemm.n, 0);
  for (int i = 0; i < gemm.k; ++i) {
    for (int column = 0; column < gemm.n; ++column) {
      const float factor = b[gemm.transpose_b ? i * gemm.n + column : column * gemm.k + i];
      for (int row = 0; row < gemm.m; ++row) {
        c[column * gemm.m + row] += factor * a[gemm.transpose_a ? row * gemm.k + i : i * gemm.m + row];
      }
    }
  }
  if (gemm.k == fake_gpu::errs_in_last_element) c[gemm.m * gemm.n - 1] += 0.1F;
}

// Adds what was there before, and the bias of each element's channel.
void finish(const Problem& problem, const Buffers& data, const std::vector<float>& old, int64_t channels,
            int64_t stride) {
  auto* result = static_cast<float*>(data.y);
  for (size_t i = 0; i < old.size(); ++i) {
    if (problem.epilogue.beta != 0) result[i] += static_cast<float>(problem.epilogue.beta) * old[i];
    if (problem.epilogue.bias) result[i] += static_cast<float*>(data.bias)[i / stride % channels];
    if (problem.epilogue.activation == Activation::relu) result[i] = std::max(result[i], 0.0F);
  }
}

void multiply_all(const Problem& problem, const Buffers& data) {
  const Gemm& gemm = problem.gemm;
  auto* c = static_cast<float*>(data.y);
  const std::vector<float> old(c, c + int64_t{gemm.batch_count} * gemm.m * gemm.n);
  for (int64_t i = 0; i < gemm.batch_count; ++i) {
    multiply(gemm, {static_cast<float*>(data.x) + i * gemm.m * gemm.k,
                    static_cast<float*>(data.w) + i * gemm.k * gemm.n, c + i * gemm.m * gemm.n});
  }
  finish(problem, data, old, gemm.m, 1);
}

std::vector<float> from_bf16(const void* tensor, int64_t elements) {
  std::vector<float> values(tensor != nullptr ? elements : 0);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t bits = uint32_t{static_cast<const uint16_t*>(tensor)[i]} << 16;
    std::memcpy(&values[i], &bits, sizeof bits);
  }
  return values;
}

void to_bf16(const std::vector<float>& values, void* tensor, bool off = false) {
  for (size_t i = 0; i < values.size(); ++i) {
    const float value = values[i] * (off ? 1.2F : 1);
    uint32_t bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    static_cast<uint16_t*>(tensor)[i] = static_cast<uint16_t>((bits + 0x8000) >> 16);
  }
}

void attend(const Attention& attention, Pass pass, const Buffers& data) {
  const HeadShape &queries = attention.queries, &keys = attention.keys;
  const int64_t width = queries.sizes[3];
  const int64_t fault = keys.sizes[2];
  const float scale = 1 / std::sqrt(static_cast<float>(width));
  const auto q = from_bf16(data.x, queries.elements()), d_output = from_bf16(data.dy, queries.elements());
  const auto k = from_bf16(data.w, keys.elements()), v = from_bf16(data.v, keys.elements());
  const auto bias = from_bf16(data.bias, attention.bias.elements());
  std::vector<float> output(q.size()), dq(q.size()), dk(k.size()), dv(k.size());
  for (int64_t row = 0; row < attention.statistics.elements(); ++row) {
    const int64_t i = row % queries.sizes[2], h = row / queries.sizes[2] % queries.sizes[1],
                  b = row / queries.sizes[2] / queries.sizes[1];
    if (data.q_lengths != nullptr && i >= static_cast<int32_t*>(data.q_lengths)[b]) continue;
    int64_t length = data.kv_lengths != nullptr ? static_cast<int32_t*>(data.kv_lengths)[b] : keys.sizes[2];
    if (attention.mask == Mask::causal && fault != fake_gpu::ignores_mask) length = std::min(length, i + 1);
    const int64_t at = b * queries.strides[0] + h * queries.strides[1] + i * queries.strides[2];
    const auto key = [&](int64_t j) {
      return b * keys.strides[0] + h * keys.sizes[1] / queries.sizes[1] * keys.strides[1] +
             j * keys.strides[2];
    };
    std::vector<double> weights(length), changes(length);
    double sum = 0, mean = 0;
    for (int64_t j = 0; j < length; ++j) {
      double score = bias.empty() ? 0
                                  : bias[(attention.bias.sizes[1] > 1 ? h : 0) * attention.bias.strides[1] +
                                         i * keys.sizes[2] + j];
      for (int64_t d = 0; d < width; ++d) score += scale * q[at + d] * k[key(j) + d];
      sum += weights[j] = std::exp(score);
    }
    static_cast<float*>(data.statistics)[row] = static_cast<float>(std::log(sum));
    for (int64_t n = 0; n < length * width; ++n) {
      const int64_t j = n / width, d = n % width;
      output[at + d] += static_cast<float>(weights[j] / sum * v[key(j) + d]);
      if (pass == Pass::fwd) continue;
      changes[j] += d_output[at + d] * v[key(j) + d];
      mean += weights[j] / sum * d_output[at + d] * v[key(j) + d];
    }
    for (int64_t n = 0; pass == Pass::bwd && n < length * width; ++n) {
      const int64_t j = n / width, d = n % width;
      const auto d_score = static_cast<float>(scale * weights[j] / sum * (changes[j] - mean));
      dq[at + d] += d_score * k[key(j) + d];
      dk[key(j) + d] += d_score * q[at + d];
      dv[key(j) + d] += static_cast<float>(weights[j] / sum) * d_output[at + d];
    }
  }
  if (pass == Pass::fwd) return to_bf16(output, data.y);
  if (fault == fake_gpu::overflows_once) dq[dq.size() / 3] = INFINITY;
  to_bf16(dq, data.dx, fault == fake_gpu::errs_in_dq);
  to_bf16(dk, data.dw, fault == fake_gpu::errs_in_dk);
  to_bf16(dv, data.dv, fault == fake_gpu::errs_in_dv);
}

const char* last_error() {
  return "the fake library says no";
}

Status open(const Problem* problem, void* /*stream*/, Operation** operation) {
  if (problem->gemm.k == fake_gpu::is_unsupported) return Status::unsupported;
  std::vector<FakeAlgorithm> algorithms{
      {"first", fake_gpu::first_choice_workspace, fake_gpu::first_choice_us},
      {"best", fake_gpu::first_choice_workspace, fake_gpu::best_us},
      {"fallback", 0, fake_gpu::fallback_us}};
  if (problem->op == Op::gemm) {
    algorithms = {{"gemm", 0, static_cast<double>(problem->gemm.m)}};
  } else if (problem->op == Op::attention) {
    algorithms = {{"attention", 0, 20'000}};
  } else if (dlopen("libcudnn_heuristic.so.9", RTLD_NOW) == nullptr) {
    algorithms = {algorithms.back()};
  }
  *operation = new Operation{*problem, algorithms};
  return Status::ok;
}

Status choose(Operation* operation, int index, Candidate* candidate) {
  if (static_cast<size_t>(index) >= operation->algorithms.size()) return Status::no_more_candidates;
  const FakeAlgorithm& algorithm = operation->algorithms[index];
  *candidate = {algorithm.name, algorithm.workspace_bytes, first_key + index,
                operation->problem.op == Op::attention ? fake_gpu::compile_seconds : 0};
  operation->chosen = algorithm;
  return Status::ok;
}

Status recall(Operation* operation, int key, Candidate* candidate) {
  return choose(operation, key - first_key, candidate);
}

Status run(Operation* operation, const Buffers* buffers) {
  const Problem& problem = operation->problem;
  if (problem.gemm.k == fake_gpu::crashes) {
    std::fputs("last words\n", stderr);
    std::raise(SIGKILL);
  }
  while (problem.gemm.k == fake_gpu::hangs) pause();
  if (problem.gemm.k == fake_gpu::errs_when_timed && ++operation->runs > 4) return Status::failed;
  fake_gpu_launch(operation->chosen.name, operation->chosen.microseconds);
  if (problem.op == Op::conv) convolve(problem.conv, problem.pass, *buffers);
  if (problem.op == Op::conv && problem.epilogue.fused()) {
    const Shape& shape = problem.conv.output;
    const auto* old = static_cast<const float*>(buffers->dy);
    finish(problem, *buffers, {old, old + shape.elements()}, shape.sizes[1], shape.strides[1]);
  }
  if (problem.op == Op::gemm && problem.gemm.k != fake_gpu::writes_nothing) multiply_all(problem, *buffers);
  if (problem.op == Op::attention) attend(problem.attention, problem.pass, *buffers);
  return Status::ok;
}

void close(Operation* operation) {
  delete operation;
}

}  // namespace
}  // namespace reproducer

const reproducer::PayloadTable* matrix_payload() {
  static const reproducer::PayloadTable table{reproducer::last_error,
                                              reproducer::open,
                                              reproducer::choose,
                                              reproducer::recall,
                                              reproducer::run,
                                              reproducer::close,
                                              nullptr,
                                              nullptr};
  return &table;
}
