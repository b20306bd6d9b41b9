#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runner/device.hpp"
#include "runner/reference.hpp"

namespace reproducer {

struct Tensor {
  DeviceMemory memory;
  int64_t elements = 0;
  Type type = Type::fp32;
};

struct Algorithm {
  std::string name;
  uint64_t workspace_bytes = 0;
  int key = 0;
  double compile_seconds = 0;
};

struct RunCost {
  double total_us = 0;
  // After the launch, so the GPU took at least this long.
  double waited_us = 0;
};

// One case, open in the payload, with its tensors on the GPU. Throws Failure or Unsupported.
class Workload {
 public:
  Workload(const PayloadTable& payload, const Problem& problem, cudaStream_t stream, Patterns& patterns);

  // Makes a candidate the one to run, and frees the last one's workspace. Empty after the last candidate.
  std::optional<Algorithm> choose(int index);
  // The same, by the key of one that was chosen before.
  std::optional<Algorithm> recall(int key);
  // False if the GPU has no room.
  bool allocate_workspace(uint64_t bytes);
  void enqueue();
  RunCost run();
  // Fills the results with NaN, so that an element that is never written shows; or with what beta multiplies.
  void reset_results();

  const Problem& problem() const { return problem_; }
  const Inputs& inputs() const { return inputs_; }
  RnnLayout rnn_layout() const;
  // `rows` runs of `width` elements, `pitch` elements apart, from element `first`.
  std::vector<double> read(const Tensor& tensor, int64_t first, int64_t width = 1, int64_t rows = 1,
                           int64_t pitch = 1) const;
  std::vector<double> read_at(const Tensor& tensor, const std::vector<int64_t>& indices) const;

  // The tensor that a convolution or a GEMM writes.
  const Tensor& result() const;

  // As in Buffers.
  Tensor x, w, y, dx, dw, dy, bias, v, dv, statistics;

 private:
  void require(Status status) const;
  std::optional<Algorithm> select(decltype(PayloadTable::choose) how, int which);
  void allocate_tensors();
  void allocate_attention();
  void run_forward_attention();
  void fill(const Tensor& tensor, const Pattern& pattern);

  const PayloadTable& payload_;
  const Problem& problem_;
  cudaStream_t stream_;
  Inputs inputs_;
  std::unique_ptr<Operation, void (*)(Operation*)> operation_;
  DeviceMemory workspace_, q_lengths_, kv_lengths_, seed_;
};

}  // namespace reproducer
