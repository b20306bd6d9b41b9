#include "runner/workload.hpp"

#include <algorithm>
#include <utility>

namespace reproducer {
namespace {

Tensor tensor_if(bool needed, int64_t elements, Type type) {
  return needed ? Tensor{allocate(elements * size_of(type)), elements, type} : Tensor{};
}

template <typename T>
DeviceMemory on_device(const std::vector<T>& values, cudaStream_t stream) {
  DeviceMemory memory = allocate(values.size() * sizeof(T));
  check(
      cudaMemcpyAsync(memory.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, stream),
      "filling a tensor");
  check(cudaStreamSynchronize(stream), "filling a tensor");
  return memory;
}

}  // namespace

Workload::Workload(const PayloadTable& payload, const Problem& problem, cudaStream_t stream,
                   Patterns& patterns)
    : payload_(payload),
      problem_(problem),
      stream_(stream),
      inputs_(patterns.inputs(problem)),
      operation_(nullptr, payload.close) {
  Operation* opened = nullptr;
  require(payload.open(&problem, stream, &opened));
  operation_.reset(opened);
  allocate_tensors();
  fill(x, inputs_.x);
  fill(w, inputs_.w);
  fill(dy, problem.epilogue.fused() ? inputs_.old : inputs_.dy);
  fill(v, inputs_.v);
  fill(bias, inputs_.bias);
  if (problem.epilogue.beta != 0) reset_results();
  if (problem.pass == Pass::bwd) run_forward_attention();
  check(cudaStreamSynchronize(stream_), "filling the tensors");
}

void Workload::require(Status status) const {
  if (status == Status::unsupported) throw Unsupported(payload_.last_error());
  if (status != Status::ok) throw Failure(payload_.last_error());
}

void Workload::allocate_tensors() {
  int64_t inputs = 0;
  int64_t weights = 0;
  int64_t outputs = 0;
  int64_t biases = 0;
  const Rnn& rnn = problem_.rnn;
  const Gemm& gemm = problem_.gemm;
  switch (problem_.op) {
    case Op::conv:
      inputs = problem_.conv.input.elements();
      weights = problem_.conv.filter.elements();
      outputs = problem_.conv.output.elements();
      biases = problem_.conv.output.sizes[1];
      break;
    case Op::rnn:
      inputs = int64_t{rnn.sequence} * rnn.batch * rnn.input_size;
      outputs = int64_t{rnn.sequence} * rnn.batch * rnn.output_size();
      require(payload_.rnn_weight_count(operation_.get(), &weights));
      break;
    case Op::gemm:
      inputs = int64_t{gemm.batch_count} * gemm.m * gemm.k;
      weights = int64_t{gemm.batch_count} * gemm.k * gemm.n;
      outputs = int64_t{gemm.batch_count} * gemm.m * gemm.n;
      biases = gemm.m;
      break;
    case Op::attention:
      return allocate_attention();
  }
  const Pass pass = problem_.pass;
  const Type type = problem_.type;
  const bool has_addend = problem_.op == Op::conv && problem_.epilogue.fused();
  x = tensor_if(pass != Pass::dgrad, inputs, type);
  w = tensor_if(pass != Pass::wgrad, weights, type);
  y = tensor_if(pass != Pass::dgrad && pass != Pass::wgrad, outputs, problem_.result_type());
  dx = tensor_if(pass == Pass::dgrad || pass == Pass::training, inputs, type);
  dw = tensor_if(pass == Pass::wgrad || pass == Pass::training, weights, type);
  dy = tensor_if((pass != Pass::fwd && pass != Pass::inference) || has_addend, outputs, type);
  bias = tensor_if(problem_.epilogue.bias, biases, problem_.bias_type());
}

void Workload::allocate_attention() {
  const Attention& attention = problem_.attention;
  const bool backward = problem_.pass == Pass::bwd;
  for (Tensor* tensor : {&x, &y}) *tensor = tensor_if(true, attention.queries.elements(), problem_.type);
  for (Tensor* tensor : {&w, &v}) *tensor = tensor_if(true, attention.keys.elements(), problem_.type);
  for (Tensor* tensor : {&dx, &dy})
    *tensor = tensor_if(backward, attention.queries.elements(), problem_.type);
  for (Tensor* tensor : {&dw, &dv}) *tensor = tensor_if(backward, attention.keys.elements(), problem_.type);
  bias = tensor_if(attention.mask == Mask::bias, attention.bias.elements(), problem_.type);
  statistics = tensor_if(!attention.inference, attention.statistics.elements(), Type::fp32);
  if (attention.dropout > 0) seed_ = on_device(std::vector<int64_t>{1024}, stream_);
  if (attention.mask != Mask::padding) return;
  const auto lengths = [&](const HeadShape& shape) {
    std::vector<int32_t> values;
    for (int64_t i = 0; i < shape.sizes[0]; ++i)
      values.push_back(static_cast<int32_t>(real_length(attention, shape, i)));
    return on_device(values, stream_);
  };
  q_lengths_ = lengths(attention.queries);
  kv_lengths_ = lengths(attention.keys);
}

// The backward pass reads the forward one's output and statistics.
void Workload::run_forward_attention() {
  Problem forward = problem_;
  forward.pass = Pass::fwd;
  Operation* opened = nullptr;
  require(payload_.open(&forward, stream_, &opened));
  auto backward = std::exchange(operation_, {opened, payload_.close});
  Candidate candidate;
  Status status = Status::unsupported;
  for (int index = 0; status == Status::unsupported; ++index)
    status = payload_.choose(opened, index, &candidate);
  if (status == Status::no_more_candidates)
    throw Unsupported("cuDNN offers no algorithm for this case's forward pass");
  require(status);
  if (candidate.workspace_bytes > 0) workspace_ = allocate(candidate.workspace_bytes);
  run();
  operation_ = std::move(backward);
}

const Tensor& Workload::result() const {
  return problem_.pass == Pass::dgrad ? dx : problem_.pass == Pass::wgrad ? dw : y;
}

void Workload::fill(const Tensor& tensor, const Pattern& pattern) {
  if (tensor.elements == 0) return;
  char* memory = static_cast<char*>(tensor.memory.get());
  const size_t total = tensor.elements * size_of(tensor.type);
  size_t filled = std::min(total, pattern.bytes.size());
  check(cudaMemcpyAsync(memory, pattern.bytes.data(), filled, cudaMemcpyHostToDevice, stream_),
        "filling a tensor");
  for (; filled < total; filled *= 2) {
    check(cudaMemcpyAsync(memory + filled, memory, std::min(filled, total - filled), cudaMemcpyDeviceToDevice,
                          stream_),
          "filling a tensor");
  }
}

std::optional<Algorithm> Workload::choose(int index) {
  return select(payload_.choose, index);
}

std::optional<Algorithm> Workload::recall(int key) {
  return select(payload_.recall, key);
}

std::optional<Algorithm> Workload::select(decltype(PayloadTable::choose) how, int which) {
  workspace_.reset();
  Candidate candidate;
  const Status status = how(operation_.get(), which, &candidate);
  if (status == Status::no_more_candidates) return std::nullopt;
  require(status);
  return Algorithm{candidate.name, candidate.workspace_bytes, candidate.key, candidate.compile_seconds};
}

bool Workload::allocate_workspace(uint64_t bytes) {
  if (bytes > 0) workspace_ = try_to_allocate(bytes);
  return bytes == 0 || workspace_ != nullptr;
}

void Workload::enqueue() {
  const Buffers buffers{x.memory.get(),    w.memory.get(),  y.memory.get(),          dx.memory.get(),
                        dw.memory.get(),   dy.memory.get(), workspace_.get(),        bias.memory.get(),
                        v.memory.get(),    dv.memory.get(), statistics.memory.get(), q_lengths_.get(),
                        kv_lengths_.get(), seed_.get()};
  require(payload_.run(operation_.get(), &buffers));
}

RunCost Workload::run() {
  const Stopwatch total;
  enqueue();
  const Stopwatch waiting;
  check(cudaStreamSynchronize(stream_), "running on the GPU");
  return {total.seconds() * 1e6, waiting.seconds() * 1e6};
}

void Workload::reset_results() {
  std::vector<const Tensor*> results{&dx, &dw, &dv};
  if (problem_.pass != Pass::bwd) results.insert(results.end(), {&y, &statistics});
  for (const Tensor* tensor : results) {
    if (tensor->elements == 0) continue;
    // int8 has no NaN, and few sums come to 127.
    check(cudaMemsetAsync(tensor->memory.get(), tensor->type == Type::int8 ? 0x7F : 0xFF,
                          tensor->elements * size_of(tensor->type), stream_),
          "clearing the results");
  }
  if (problem_.epilogue.beta != 0) fill(result(), inputs_.old);
  check(cudaStreamSynchronize(stream_), "clearing the results");
}

RnnLayout Workload::rnn_layout() const {
  const Rnn& rnn = problem_.rnn;
  RnnLayout layout;
  for (int layer = 0; layer < rnn.layers; ++layer) {
    for (int direction = 0; direction < rnn.directions; ++direction) {
      for (int gate = 0; gate < 2 * rnn.gates(); ++gate) {
        require(payload_.rnn_gate(operation_.get(), w.memory.get(), layer, direction, gate,
                                  &layout.emplace_back()));
      }
    }
  }
  return layout;
}

std::vector<double> Workload::read(const Tensor& tensor, int64_t first, int64_t width, int64_t rows,
                                   int64_t pitch) const {
  const size_t size = size_of(tensor.type);
  std::vector<unsigned char> bytes(rows * width * size);
  check(cudaMemcpy2D(bytes.data(), width * size, static_cast<const char*>(tensor.memory.get()) + first * size,
                     std::max(pitch, width) * size, width * size, rows, cudaMemcpyDeviceToHost),
        "reading the results");
  std::vector<double> values;
  for (size_t at = 0; at < bytes.size(); at += size) values.push_back(decode(tensor.type, &bytes[at]));
  return values;
}

// They are gathered on the GPU, since each copy to the host waits for it.
std::vector<double> Workload::read_at(const Tensor& tensor, const std::vector<int64_t>& indices) const {
  const size_t size = size_of(tensor.type);
  const Tensor gathered = tensor_if(true, static_cast<int64_t>(indices.size()), tensor.type);
  for (size_t i = 0; i < indices.size(); ++i) {
    check(cudaMemcpyAsync(static_cast<char*>(gathered.memory.get()) + i * size,
                          static_cast<const char*>(tensor.memory.get()) + indices[i] * size, size,
                          cudaMemcpyDeviceToDevice, stream_),
          "reading the results");
  }
  check(cudaStreamSynchronize(stream_), "reading the results");
  return read(gathered, 0, gathered.elements);
}

}  // namespace reproducer
