// Convolution and GEMM in fp32 on the CPU. It scatters every product where the runner's reference gathers the
// products of one element, so each checks the other.
#include <algorithm>
#include <csignal>
#include <cstdio>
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
  double microseconds = 0;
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
  } else if (dlopen("libcudnn_heuristic.so.9", RTLD_NOW) == nullptr) {
    algorithms = {algorithms.back()};
  }
  *operation = new Operation{*problem, algorithms};
  return Status::ok;
}

Status choose(Operation* operation, int index, Candidate* candidate) {
  if (static_cast<size_t>(index) >= operation->algorithms.size()) return Status::no_more_candidates;
  const FakeAlgorithm& algorithm = operation->algorithms[index];
  *candidate = {algorithm.name, algorithm.workspace_bytes, first_key + index};
  operation->microseconds = algorithm.microseconds;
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
  fake_gpu_spend(operation->microseconds);
  if (problem.op == Op::conv) convolve(problem.conv, problem.pass, *buffers);
  if (problem.op == Op::gemm && problem.gemm.k != fake_gpu::writes_nothing) multiply(problem.gemm, *buffers);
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
