#include "workload/logs/execution.hpp"

#include <bit>
#include <climits>
#include <span>

#include "core/suite/suite_limits.hpp"
#include "core/text/enum_names.hpp"

namespace matrix::logs {

std::vector<int64_t> problem_key(const Case& work) {
  const Convolution& conv = work.conv;
  const Rnn& rnn = work.rnn;
  std::vector<int64_t> key;
  key.reserve(32);
  const auto add = [&](auto... values) { (key.push_back(static_cast<int64_t>(values)), ...); };
  add(work.op, work.pass, work.dtype, compute_type(work));
  const Gemm& gemm = work.gemm;
  const Attention& heads = work.attention;
  switch (work.op) {
    case Op::conv:
      add(conv.api, conv.layout, conv.flip, conv.input.size());
      for (const auto* sizes :
           {&conv.input, &conv.filter, &conv.pad, &conv.stride, &conv.dilation, &conv.pad_end}) {
        for (const int64_t size : *sizes) add(size);
      }
      break;
    case Op::rnn:
      add(rnn.cell, rnn.input_size, rnn.hidden_size, rnn.layers, rnn.sequence, rnn.batch, rnn.bidirectional,
          std::bit_cast<int64_t>(rnn.dropout));
      break;
    case Op::gemm:
      add(gemm.m, gemm.n, gemm.k, gemm.transpose_a, gemm.transpose_b, gemm.batch_count, gemm.library);
      break;
    case Op::attention:
      add(heads.batch, heads.heads, heads.kv_heads, heads.q_length, heads.kv_length, heads.head_size,
          heads.mask, heads.mask_per_batch, heads.mask_per_head, heads.order, heads.inference,
          std::bit_cast<int64_t>(heads.dropout));
      break;
  }
  return key;
}

std::vector<int64_t> method_key(const Case& work) {
  std::vector<int64_t> key{work.op == Op::rnn ? work.rnn.algorithm : work.conv.algorithm,
                           static_cast<int64_t>(work.conv.search), static_cast<int64_t>(math_mode(work))};
  for (const Knob& knob : work.conv.knobs) key.insert(key.end(), {knob.type, knob.value});
  return key;
}

std::string case_key(const Case& work, const std::string& fused_with) {
  std::string key;
  key.reserve(fused_with.size() + 384);
  key.append(fused_with).push_back('\0');
  const auto add = [&](std::span<const int64_t> part) {
    key.append(reinterpret_cast<const char*>(part.data()), part.size_bytes());
  };
  const Epilogue& epilogue = work.epilogue;
  add(std::array<int64_t, 3>{std::bit_cast<int64_t>(epilogue.beta), epilogue.bias ? 1 : 0,
                             static_cast<int64_t>(epilogue.activation)});
  add(problem_key(work));
  add(method_key(work));
  return key;
}

DataType data_type_of(const Fields& fields, Fields::Names names) {
  const std::string_view name = fields.word(names);
  if (name == "CUDNN_DATA_FLOAT") return DataType::fp32;
  if (name == "CUDNN_DATA_HALF") return DataType::fp16;
  if (name == "CUDNN_DATA_BFLOAT16") return DataType::bf16;
  if (name == "CUDNN_DATA_DOUBLE") return DataType::fp64;
  if (name == "CUDNN_DATA_INT8") return DataType::int8;
  if (name == "CUDNN_DATA_INT32") return DataType::int32;
  throw InputError("suites have no data type {}", name);
}

Math math_of(const Fields& fields) {
  const int64_t number = fields.number({"mathType", "mathMode", "math_mode"});
  if (number > static_cast<int64_t>(Math::fma)) throw InputError("suites have no math mode {}", number);
  return static_cast<Math>(number);
}

void set_compute_type(Case& work, DataType compute) {
  if (work.dtype == DataType::int32 || (work.dtype == DataType::int8 && work.pass != Pass::fwd)) {
    throw InputError("suites have no {} data in the pass {}", name_of(work.dtype), name_of(work.pass));
  }
  if (compute == compute_type(work)) return;
  if (work.dtype != DataType::fp16 || compute != DataType::fp16) {
    throw InputError("suites have no {} data computed in {}", name_of(work.dtype), name_of(compute));
  }
  work.compute = compute;
}

void require_sizes(const std::vector<int64_t>& sizes, int64_t least) {
  for (const int64_t size : sizes) {
    if (size < least || size > INT_MAX) throw InputError("a size is out of range");
  }
}

void require_tensor(const std::vector<int64_t>& sizes) {
  require_sizes(sizes, 1);
  double elements = 1;
  for (const int64_t size : sizes) elements *= static_cast<double>(size);
  if (elements > most_elements) throw InputError("a tensor is too large for any GPU");
}

}  // namespace matrix::logs
