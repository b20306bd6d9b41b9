#include "workload/logs/factors.hpp"

#include <fmt/ranges.h>

#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::logs {
namespace {

int64_t end_pad(const Convolution& conv, size_t dimension) {
  return (conv.pad_end.empty() ? conv.pad : conv.pad_end)[dimension];
}

// The spatial dimensions in which something happens.
std::vector<size_t> used_dimensions(const Convolution& conv) {
  std::vector<size_t> used;
  for (size_t i = 0; i < conv.pad.size(); ++i) {
    if (conv.input[i + 2] != 1 || conv.filter[i + 2] != 1 || conv.pad[i] != 0 || end_pad(conv, i) != 0)
      used.push_back(i);
  }
  return used;
}

std::string size_text(const Convolution& conv) {
  std::vector<int64_t> sizes;
  for (const size_t i : used_dimensions(conv)) sizes.push_back(conv.input[i + 2]);
  return sizes.empty() ? "1" : fmt::format("{}", fmt::join(sizes, "×"));
}

// "1×W".
std::string orientation_text(const Convolution& conv) {
  std::vector<char> letters(conv.pad.size(), '1');
  for (const size_t i : used_dimensions(conv)) letters[i] = std::string_view("DHW")[3 - letters.size() + i];
  return fmt::format("{}", fmt::join(letters, "×"));
}

// `placed`, which has the orientation, with the input sizes of `sized`.
void set_geometry(Convolution& conv, Convolution placed, const Convolution& sized) {
  const std::vector<size_t> to = used_dimensions(placed);
  const std::vector<size_t> from = used_dimensions(sized);
  for (size_t i = 0; i < to.size(); ++i) placed.input[to[i] + 2] = sized.input[from[i] + 2];
  placed.input[0] = conv.input[0];
  conv.input = placed.input;
  conv.filter = placed.filter;
  conv.pad = placed.pad;
  conv.pad_end = placed.pad_end;
  conv.stride = placed.stride;
  conv.dilation = placed.dilation;
}

std::string algorithm_text(const Case& work) {
  if (work.op == Op::rnn) return fmt::format("algorithm {}", work.rnn.algorithm);
  const Convolution& conv = work.conv;
  if (conv.search != Search::fixed) return "not known";
  if (conv.api == Api::legacy) return fmt::format("algorithm {}", conv.algorithm);
  std::string text = fmt::format("eng{}", conv.algorithm);
  for (const Knob& knob : conv.knobs) text += fmt::format("_k{}={}", knob.type, knob.value);
  return text;
}

// A product's columns are its batch, as they are in a linear layer. `Work` is Case, or const Case.
template <typename Work>
auto& batch_of(Work& work) {
  switch (work.op) {
    case Op::conv:
      return work.conv.input[0];
    case Op::rnn:
      return work.rnn.batch;
    case Op::gemm:
      return work.gemm.n;
    case Op::attention:
      break;
  }
  return work.attention.batch;
}

std::string size_text(const Case& work) {
  switch (work.op) {
    case Op::conv:
      return size_text(work.conv);
    case Op::rnn:
      return count_of(work.rnn.sequence, "step");
    case Op::gemm:
      return count_of(work.gemm.batch_count, "product");
    case Op::attention:
      break;
  }
  return fmt::format("{}×{}", work.attention.q_length, work.attention.kv_length);
}

std::string fusion_text(const Epilogue& epilogue) {
  if (!epilogue.bias) return name_of(epilogue.activation);
  return epilogue.activation == Activation::none ? "bias" : "bias, " + name_of(epilogue.activation);
}

// The legacy API and cuBLAS cannot run all that the newer ones can.
bool needs_newer_api(const Case& work) {
  const Epilogue& epilogue = work.epilogue;
  if (work.op == Op::gemm) return epilogue.fused() || work.dtype == DataType::fp8;
  return !work.conv.pad_end.empty() ||
         (epilogue.fused() && (!epilogue.bias || epilogue.activation == Activation::gelu));
}

}  // namespace

std::string factor_title(Factor factor) {
  constexpr std::array titles{"batch size", "input size",   "orientation",   "layout",
                              "data type",  "compute type", "math mode",     "filter direction",
                              "API",        "dropout",      "workspace cap", "choice of algorithm",
                              "fusion",     "beta",         "mask"};
  static_assert(titles.size() == enum_names(Factor{}).size());
  return titles.at(static_cast<size_t>(factor));
}

std::string factor_value(const Case& work, Factor factor) {
  const Convolution& conv = work.conv;
  const Attention& attention = work.attention;
  switch (factor) {
    case Factor::batch:
      return std::to_string(batch_of(work));
    case Factor::size:
      return size_text(work);
    case Factor::orientation:
      return orientation_text(conv);
    case Factor::layout:
      return work.op == Op::attention ? name_of(attention.order) : name_of(conv.layout);
    case Factor::dtype:
      return name_of(work.dtype);
    case Factor::compute:
      return name_of(compute_type(work));
    case Factor::math:
      return name_of(math_mode(work));
    case Factor::flip:
      return conv.flip ? "convolution" : "cross-correlation";
    case Factor::api:
      return work.op == Op::gemm ? name_of(work.gemm.library) : name_of(conv.api);
    case Factor::dropout:
      return fmt::format("{}", work.op == Op::attention ? attention.dropout : work.rnn.dropout);
    case Factor::workspace:
      return work.workspace_limit ? format_count(*work.workspace_limit) + " B" : "none";
    case Factor::algorithm:
      return algorithm_text(work);
    case Factor::fusion:
      return fusion_text(work.epilogue);
    case Factor::beta:
      return fmt::format("{}", work.epilogue.beta);
    case Factor::mask:
      return name_of(attention.mask) + (attention.mask_per_batch ? ", by sequence" : "") +
             (attention.mask_per_head ? ", by head" : "");
  }
  return "";
}

Case with_factor(Case work, const Case& other, Factor factor) {
  Convolution& conv = work.conv;
  Attention& attention = work.attention;
  switch (factor) {
    case Factor::batch:
      batch_of(work) = batch_of(other);
      break;
    case Factor::size:
      work.rnn.sequence = other.rnn.sequence;
      work.gemm.batch_count = other.gemm.batch_count;
      attention.q_length = other.attention.q_length;
      attention.kv_length = other.attention.kv_length;
      if (work.op == Op::conv) set_geometry(conv, conv, other.conv);
      break;
    case Factor::orientation:
      if (work.op == Op::conv) set_geometry(conv, other.conv, conv);
      break;
    case Factor::layout:
      conv.layout = other.conv.layout;
      attention.order = other.attention.order;
      break;
    case Factor::dtype:
      if (work.dtype == other.dtype) break;
      // Only fp16 has a choice of compute type, so that comes with the data type.
      if (work.op == Op::conv || work.op == Op::rnn) work.math = math_mode(work);
      work.dtype = other.dtype;
      work.compute = other.compute;
      if (work.op == Op::gemm) work.math = other.math;
      if (work.dtype == DataType::fp8) work.gemm.library = GemmLibrary::cublaslt;
      break;
    case Factor::compute:
      if (work.dtype == other.dtype) work.compute = other.compute;
      break;
    case Factor::math:
      // A product has tf32 as its type, which no math mode may then forbid.
      if (work.dtype == DataType::tf32 && math_mode(other) == Math::fma) break;
      if (math_mode(work) != math_mode(other)) work.math = math_mode(other);
      break;
    case Factor::flip:
      conv.flip = other.conv.flip;
      break;
    case Factor::api:
      if (needs_newer_api(work)) break;
      conv.api = other.conv.api;
      work.gemm.library = other.gemm.library;
      break;
    case Factor::dropout:
      work.rnn.dropout = other.rnn.dropout;
      attention.dropout = other.attention.dropout;
      break;
    case Factor::beta:
      work.epilogue.beta = other.epilogue.beta;
      break;
    case Factor::mask:
      attention.mask = other.attention.mask;
      attention.mask_per_batch = other.attention.mask_per_batch;
      attention.mask_per_head = other.attention.mask_per_head;
      break;
    case Factor::workspace:
      work.workspace_limit = other.workspace_limit;
      break;
    case Factor::algorithm:
    case Factor::fusion:
      break;
  }
  return work;
}

std::vector<int64_t> pairing_key(const Case& work) {
  std::vector<int64_t> key{static_cast<int64_t>(work.op), static_cast<int64_t>(work.pass)};
  const auto add = [&](auto... values) { (key.push_back(static_cast<int64_t>(values)), ...); };
  const Convolution& conv = work.conv;
  switch (work.op) {
    case Op::conv:
      add(conv.input[1], conv.filter[0], conv.groups);
      for (const size_t i : used_dimensions(conv))
        add(conv.filter[i + 2], conv.pad[i], end_pad(conv, i), conv.stride[i], conv.dilation[i]);
      break;
    case Op::rnn:
      add(work.rnn.cell, work.rnn.input_size, work.rnn.hidden_size, work.rnn.layers, work.rnn.bidirectional);
      break;
    case Op::gemm:
      add(work.gemm.m, work.gemm.k, work.gemm.transpose_a, work.gemm.transpose_b);
      break;
    case Op::attention:
      add(work.attention.heads, work.attention.kv_heads, work.attention.head_size, work.attention.inference);
      break;
  }
  return key;
}

double amount_of_work(const Case& work) {
  const auto product = [](const std::vector<int64_t>& sizes) {
    double all = 1;
    for (const int64_t size : sizes) all *= static_cast<double>(size);
    return all;
  };
  switch (work.op) {
    case Op::conv:
      return product(output_shape(work.conv));
    case Op::rnn:
      return product({work.rnn.sequence, work.rnn.batch});
    case Op::gemm:
      return product({work.gemm.n, work.gemm.batch_count});
    case Op::attention:
      break;
  }
  return product({work.attention.batch, work.attention.q_length, work.attention.kv_length});
}

}  // namespace matrix::logs
