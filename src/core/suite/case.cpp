// What follows from a case's fields.
#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/ranges.h>

#include "core/suite/suite.hpp"
#include "core/text/enum_names.hpp"
#include "core/text/units.hpp"

namespace matrix::inline core {
namespace {

std::string sizes(const std::vector<int64_t>& values) {
  return fmt::format("{}", fmt::join(values, "×"));
}

void describe_convolution(const Convolution& conv, std::vector<std::string>& parts) {
  parts.push_back(fmt::format("conv{}d", conv.input.size() - 2));
  parts.push_back("input " + sizes(conv.input));
  parts.push_back("filter " + sizes(conv.filter));
  const auto unless_all = [&](int64_t usual, const char* name, const std::vector<int64_t>& values) {
    const auto all_are = [&](int64_t value) {
      return std::ranges::count(values, value) == std::ssize(values);
    };
    if (all_are(usual)) return;
    parts.push_back(fmt::format("{} {}", name, all_are(values[0]) ? sizes({values[0]}) : sizes(values)));
  };
  unless_all(0, "pad", conv.pad);
  if (!conv.pad_end.empty()) parts.push_back("end pad " + sizes(conv.pad_end));
  unless_all(1, "stride", conv.stride);
  unless_all(1, "dilation", conv.dilation);
  if (conv.groups != 1) parts.push_back(count_of(conv.groups, "group"));
  if (conv.layout == Layout::channels_last) parts.emplace_back("channels last");
  if (conv.flip) parts.emplace_back("flipped filter");
  if (conv.api == Api::graph) parts.emplace_back("graph API");
  if (conv.search == Search::exhaustive) parts.emplace_back("exhaustive search");
  if (conv.search == Search::fixed) {
    parts.push_back(fmt::format("{} {}", conv.api == Api::graph ? "engine" : "algorithm", conv.algorithm));
  }
}

void describe_rnn(const Rnn& rnn, std::vector<std::string>& parts) {
  const bool gated = rnn.cell == RnnCell::lstm || rnn.cell == RnnCell::gru;
  parts.push_back(name_of(rnn.cell) + (gated ? "" : " rnn"));
  parts.push_back(fmt::format("input {}, hidden {}, {}, sequence {}, batch {}", rnn.input_size,
                              rnn.hidden_size, count_of(rnn.layers, "layer"), rnn.sequence, rnn.batch));
  if (rnn.bidirectional) parts.emplace_back("bidirectional");
  if (rnn.split) parts.emplace_back("split");
  if (rnn.dropout > 0) parts.push_back(fmt::format("dropout {}", rnn.dropout));
  if (rnn.algorithm != 0) parts.push_back(fmt::format("algorithm {}", rnn.algorithm));
}

void describe_gemm(const Gemm& gemm, std::vector<std::string>& parts) {
  parts.emplace_back("gemm");
  parts.push_back(fmt::format("m {}, n {}, k {}", gemm.m, gemm.n, gemm.k));
  if (gemm.transpose_a) parts.emplace_back("A transposed");
  if (gemm.transpose_b) parts.emplace_back("B transposed");
  if (gemm.batch_count != 1) parts.push_back(fmt::format("batch of {}", gemm.batch_count));
  if (gemm.library == GemmLibrary::cublaslt) parts.emplace_back("cuBLASLt");
}

void describe_attention(const Attention& attention, std::vector<std::string>& parts) {
  parts.emplace_back("attention");
  parts.push_back(fmt::format("batch {}, {} of {}", attention.batch, count_of(attention.heads, "head"),
                              attention.head_size));
  if (attention.kv_heads != attention.heads) parts.push_back(count_of(attention.kv_heads, "key head"));
  parts.push_back(fmt::format("length {}", attention.q_length));
  if (attention.kv_length != attention.q_length)
    parts.push_back(fmt::format("key length {}", attention.kv_length));
  if (attention.mask != Mask::none) parts.push_back(name_of(attention.mask) + " mask");
  if (attention.mask_per_batch) parts.emplace_back("a mask for each sequence");
  if (attention.mask_per_head) parts.emplace_back("a mask for each head");
  if (attention.order != HeadOrder::bhsd) parts.push_back(name_of(attention.order) + " order");
  if (attention.dropout > 0) parts.push_back(fmt::format("dropout {}", attention.dropout));
  if (attention.inference) parts.emplace_back("inference");
  if (!attention.scores.empty())
    parts.push_back(fmt::format("scores {}", fmt::join(attention.scores, " to ")));
}

}  // namespace

std::string describe(const Case& work) {
  // The first part names the operation.
  std::vector<std::string> parts;
  switch (work.op) {
    case Op::conv:
      describe_convolution(work.conv, parts);
      break;
    case Op::rnn:
      describe_rnn(work.rnn, parts);
      break;
    case Op::gemm:
      describe_gemm(work.gemm, parts);
      break;
    case Op::attention:
      describe_attention(work.attention, parts);
      break;
  }
  if (work.epilogue.beta != 0) parts.push_back(fmt::format("beta {}", work.epilogue.beta));
  if (work.epilogue.bias) parts.emplace_back("bias");
  if (work.epilogue.activation != Activation::none) parts.push_back(name_of(work.epilogue.activation));
  parts.at(0) += fmt::format(" {} {}", name_of(work.pass), name_of(work.dtype));
  if (work.compute) parts.push_back(name_of(*work.compute) + " compute");
  if (work.math) parts.push_back(name_of(*work.math) + " math");
  if (work.workspace_limit) parts.push_back("workspace up to " + format_bytes(*work.workspace_limit));
  if (work.free_memory) parts.push_back(format_bytes(*work.free_memory) + " free");
  return fmt::format("{}", fmt::join(parts, ", "));
}

DataType compute_type(const Case& work) {
  if (work.dtype == DataType::int8) return DataType::int32;
  return work.compute.value_or(work.dtype == DataType::fp64 ? DataType::fp64 : DataType::fp32);
}

Math math_mode(const Case& work) {
  if (work.math) return *work.math;
  if (work.dtype == DataType::fp32) return Math::fma;
  return work.dtype == DataType::tf32 || work.dtype == DataType::fp64 ? Math::standard : Math::tensor_op;
}

std::vector<int64_t> output_shape(const Convolution& conv) {
  std::vector<int64_t> shape{conv.input.at(0), conv.filter.at(0)};
  for (size_t i = 0; i + 2 < conv.input.size(); ++i) {
    const int64_t span = (conv.filter.at(i + 2) - 1) * conv.dilation.at(i) + 1;
    const int64_t end = (conv.pad_end.empty() ? conv.pad : conv.pad_end).at(i);
    const int64_t room = conv.input[i + 2] + conv.pad.at(i) + end - span;
    shape.push_back(room < 0 ? 0 : room / conv.stride.at(i) + 1);
  }
  return shape;
}

std::vector<std::string> all_payload_parts() {
  return payload_parts({.cases = {{.epilogue = {.bias = true}},
                                  {.op = Op::gemm, .gemm = {.library = GemmLibrary::cublaslt}},
                                  {.op = Op::gemm, .gemm = {.batch_count = 2}},
                                  {.op = Op::attention}}});
}

std::vector<std::string> payload_parts(const Suite& suite) {
  std::set<std::string> parts;
  for (const Case& work : suite.cases) {
    switch (work.op) {
      case Op::conv:
        if (work.epilogue.fused()) parts.insert("MATRIX_FUSED_CONVOLUTION");
        break;
      case Op::gemm:
        if (work.gemm.library == GemmLibrary::cublaslt) {
          parts.insert("MATRIX_CUBLASLT");
        } else if (work.gemm.batch_count > 1) {
          parts.insert("MATRIX_BATCHED_GEMM");
        }
        break;
      case Op::attention:
        parts.insert("MATRIX_ATTENTION");
        break;
      case Op::rnn:
        break;
    }
  }
  return {parts.begin(), parts.end()};
}

int64_t parse_knob_type(std::string_view text) {
  // In the order of cudnnBackendKnobType_t. Newer knobs are given by number.
  static const std::vector<std::string> names = split(
      "split-k swizzle tile-size use-tex edge kblock ldga ldgb chunk-k split-h wino-tile multiply "
      "split-k-buf "
      "tilek stages reduction-mode cta-split-k-mode split-k-slc idx-mode sliced split-rs singlebuffer ldgc "
      "specfilt kernel-cfg workspace tile-cga tile-cga-m tile-cga-n block-size occupancy "
      "array-size-per-thread "
      "num-c-per-block split-cols tile-rows tile-cols load-size cta-count stream-k split-p-slc tile-m tile-n "
      "warp-spec-cfg swap-ab",
      ' ');
  const std::string word = replace_all(plain_word(trim(text)), "cudnn-knob-type-", "");
  if (const auto found = std::ranges::find(names, word); found != names.end()) return found - names.begin();
  const char* const last = word.data() + word.size();
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(word.data() + (word.starts_with('k') ? 1 : 0), last, number);
  if (error == std::errc() && end == last) return number;
  throw InputError("unknown knob '{}'; give its number, or its name: {}", text, spelling_hint(word, names));
}

}  // namespace matrix::inline core
